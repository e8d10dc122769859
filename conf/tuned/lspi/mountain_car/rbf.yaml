# @package _global_
# Zero is optimistic here and leads to the goal. Random actions then keep the batch varied, without
# which policy iteration can swing to a policy that never gets there.
algorithm:
  ridge: 0.1
  iterations: 3
  capacity: 200_000
  epsilon_start: 0.1
  epsilon_end: 0.1
