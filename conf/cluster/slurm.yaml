# @package _global_
# One SLURM task for each job, whose seeds share its cores. It is requeued when time runs out.
defaults:
  - override /hydra/launcher: submitit_slurm
  - _self_

hydra:
  mode: MULTIRUN
  launcher:
    name: rlexp
    cpus_per_task: 4
    mem_gb: 8
    timeout_min: 240
    signal_delay_s: 120   # The warning before the limit, within which a job saves.
    max_num_timeout: 100  # The most requeues.
