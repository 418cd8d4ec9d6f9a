# For pretrained weights: the head alone on cached features, then all layers.
head_steps: 400
epochs: 10
optimizer: adamw
lr: 5e-4
layer_decay: 0.1
weight_decay: 0.05
schedule: cosine
warmup: 0.1
label_smoothing: 0.1
