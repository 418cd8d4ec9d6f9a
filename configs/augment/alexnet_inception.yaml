# The paper's three doublings. Each applies to half of the pictures.
rotate: [30, 30]
zoom: [1.2, 1.2]
warp_chance: 0.5
noise: 0.158 # A variance of 0.025.
noise_chance: 0.5
flip_vertical: 0.5
