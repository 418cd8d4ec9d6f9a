# @package _global_
# A good answer in less time: the default network on small pictures, for four epochs.
data:
  size: 140
train:
  head_steps: 400
  epochs: 4
  steps: null
  eval_every: 12
  lr: 6e-5
  layer_decay: 0.3
