# Which of 12 simulated measurements predict an illness, and the risk for 200 new patients.
task: logistic
input: data/patients.csv
logistic: {label: sick, predict: data/new_patients.csv}
