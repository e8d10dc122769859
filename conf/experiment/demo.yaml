# @package _global_
# DQN's variants against REINFORCE on CartPole. `make demo` runs this.
seeds: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: dqn,double_dqn,dueling_dqn,per_dqn,reinforce
