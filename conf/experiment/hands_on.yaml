# @package _global_
# DQN against REINFORCE on CartPole-v0, at the settings of Hands-on Reinforcement Learning.
seeds: 30
total_steps: 200_000
total_episodes: 1000
env:
  id: CartPole-v0
eval:
  episodes: 0
algorithm:
  gamma: 0.98
  lr_decay: 0.0
  max_grad_norm: null
network:
  hidden: [128]
report:
  axis: episodes
  statistic: mean

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: hands_on/dqn,hands_on/reinforce
