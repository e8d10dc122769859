# @package _global_
# DQN with each of Rainbow's six parts added, and Rainbow with each removed. It takes any env=.
seeds: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: >-
        ablation/dqn,
        ablation/dqn_plus_double,
        ablation/dqn_plus_dueling,
        ablation/dqn_plus_noisy,
        ablation/dqn_plus_categorical,
        ablation/dqn_plus_n_step,
        ablation/dqn_plus_prioritized,
        ablation/rainbow,
        ablation/rainbow_minus_double,
        ablation/rainbow_minus_dueling,
        ablation/rainbow_minus_noisy,
        ablation/rainbow_minus_categorical,
        ablation/rainbow_minus_n_step,
        ablation/rainbow_minus_prioritized
