name: plantvillage
crops: [tomato]
