# @package _global_
# Every way to search for a policy, at its defaults, on CartPole with one budget of steps.
seeds: 10
total_steps: 50_000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: reinforce,actor_critic,ppo,finite_difference,conjugate_gradient,quasi_newton,hill_climbing,nelder_mead,genetic,cross_entropy,cma_es
