name: se_alexnet
# options: {step: ...} stops the ablation at alexnet, pooled, dilated, multiscale or shortcut.
