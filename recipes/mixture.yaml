# 15 separate modes. With --set nonlinear.jump_share=0, MALA alone never leaves the first.
task: nonlinear
input: data/mixture.csv
nonlinear: {mixture: true}
solver: {ess: 1000}
