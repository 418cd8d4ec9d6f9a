# The default for a pretrained dinov2_small: sized so that 4,000 photos take under 15 minutes on
# two cores. The head alone on cached features, then the upper half of the trunk as well.
head_steps: 800
head_lr: 2e-3
freeze: 0.5
epochs: 20
steps: 256 # The shorter of the two holds.
min_epochs: 1
batch_size: 16
optimizer: adamw
lr: 4e-5
layer_decay: 0.1
weight_decay: 0.05
schedule: cosine
warmup: 0.1
label_smoothing: 0.1
