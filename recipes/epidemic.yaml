# R(t) from 200 days of a simulated outbreak. The file's column true_r is there to compare with.
task: epidemic
input: data/outbreak.csv
