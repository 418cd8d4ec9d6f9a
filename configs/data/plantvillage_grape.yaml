name: plantvillage
crops: [grape]
