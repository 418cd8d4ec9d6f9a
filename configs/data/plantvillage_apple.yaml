name: plantvillage
crops: [apple]
