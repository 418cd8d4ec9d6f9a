name: plantvillage
crops: [corn]
