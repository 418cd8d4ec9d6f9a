# Later entries win. A model that starts from random weights gets train: scratch.
defaults:
  - train: finetune
  - augment: default
  - data: null
  - filter: none
  - detector: none
  - swarm: none
  - model: dinov2_small
  - experiment: null
  - _self_
