# A leaf has no "up". Colour changes stay mild, since colour tells diseases apart.
flip_horizontal: 0.5
quarter_turns: true
crop: 0.6
rotate: [-15, 15]
warp_chance: 0.5
brightness: 0.2
contrast: 0.2
saturation: 0.15
hue: 0.01
