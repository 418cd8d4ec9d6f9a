# The defaults for a model that starts from random weights. Later entries win.
defaults:
  - train: scratch
  - augment: default
  - data: null
  - model: dinov2_small
  - experiment: null
  - _self_
