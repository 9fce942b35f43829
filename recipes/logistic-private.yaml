# The same patients, at four sites that never pool their rows. This is not differential privacy.
# For one process a site: mpiexec -n 4 bayesrestore run logistic-private
task: logistic
input: [data/site_1.csv, data/site_2.csv, data/site_3.csv, data/site_4.csv]
logistic: {label: sick, predict: data/new_patients.csv, private: true}
