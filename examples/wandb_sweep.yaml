# wandb sweep examples/wandb_sweep.yaml, and then the `wandb agent` line that it prints.
project: rlexp
program: rlexp-train
method: bayes
run_cap: 20
metric:
  name: score  # The mean over a trial's seeds of the final evaluation.
  goal: maximize
parameters:
  algorithm.lr:
    distribution: log_uniform_values
    min: 0.0003
    max: 0.01
  algorithm.n_step:
    values: [1, 3, 5]
command:
  - ${env}
  - ${program}
  - algorithm=double_dqn
  - seed=1000  # So that the seeds from 0 stay fresh for the winner.
  - seeds=5
  - name=wandb_sweep
  - ${args_no_hyphens}
