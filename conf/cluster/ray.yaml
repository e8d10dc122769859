# @package _global_
# One Ray task for each job, on one core. Ray runs a task again if its worker dies.
defaults:
  - override /hydra/launcher: ray
  - _self_

workers: 1

hydra:
  mode: MULTIRUN
  launcher:
    ray:
      init:
        address: null  # null: RAY_ADDRESS, or else a Ray on this machine.
        include_dashboard: false
        object_store_memory: null  # The launcher's own value is refused by a running cluster.
      remote:
        num_cpus: 1
