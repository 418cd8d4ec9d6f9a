name: atr_lenet
