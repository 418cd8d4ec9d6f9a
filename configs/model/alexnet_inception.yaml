name: alexnet_inception
