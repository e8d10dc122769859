defaults:
  - prioritized
  - _self_

variant: rank
alpha: 0.7
beta: 0.5
