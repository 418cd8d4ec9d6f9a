# The paper names geometric, colour and noise changes, without amounts.
flip_horizontal: 0.5
flip_vertical: 0.5
rotate: [-30, 30]
zoom: [0.9, 1.2]
brightness: 0.2
contrast: 0.2
saturation: 0.2
noise: 0.03
