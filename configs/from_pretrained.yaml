# The defaults for a model that starts from earlier weights. Later entries win.
defaults:
  - train: finetune
  - augment: default
  - data: null
  - model: dinov2_small
  - experiment: null
  - _self_
