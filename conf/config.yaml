defaults:
  - _self_
  - algorithm: dqn
  - optional neural: mlp  # The default network of the deep methods. An environment may change it.
  - env: cartpole
  - logger: wandb
  - optional tuned@_global_: ${family}/${env}/any
  - optional tuned: ${family}/${env}/${network}
  - experiment: null
  - variant: null  # Settings that an experiment sweeps together.
  - search: null
  - cluster: null
  - override hydra/sweeper: rlexp
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

seed: 0               # The first seed.
seeds: 1              # How many runs, numbered upward from `seed`.
total_steps: ???      # For each run. The environment sets it, so that algorithms share one budget.
total_episodes: null  # An earlier stop.

# start_value for an episodic task. average_reward or average_value for a continuing one.
objective: start_value
window: 100           # The steps of a continuing task that stand for one training episode.

eval:
  period: null        # Steps between evaluations. null: a twentieth of total_steps.
  episodes: 10        # 0: no evaluation.
  max_steps: 5000     # Ends an episode of an environment that has no time limit.
  window: 1000        # The steps of a continuing task that stand for one episode.

normalize_observations: false  # By their running mean and deviation, which the policy keeps.
metrics_episodes: null  # Also record the metrics after every so many episodes.

report:
  metric: null        # As in load_curves. null: train/value_error in prediction, and else the return.
  axis: steps         # steps or episodes.
  statistic: iqm      # iqm, mean or median, over seeds.
  threshold: null     # The score that solves the task. null: Gymnasium's, if it has one.
  title: null         # The metric's name in the figure.
  offset: 0           # Added to the metric.
  floor: null         # The lowest value that the figure shows.
  log: false          # A logarithmic scale.

name: ${now:%Y-%m-%d_%H-%M-%S_%f}  # The study's folder in output_dir.
output_dir: outputs
workers: null         # Processes. null: one for each core.
device: auto          # cpu, cuda, or auto: cuda where that is faster.
isolate_env: auto     # true, false, or auto: in subprocesses if the environment is not self-contained.
checkpoint_seconds: 30      # The least time between checkpoints. null: none, even when stopped.
accept_changed_code: false  # Go on with runs that other code began, and add to them.

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${output_dir}/${name}/.hydra/${now:%Y-%m-%d_%H-%M-%S_%f}
    subdir: .
