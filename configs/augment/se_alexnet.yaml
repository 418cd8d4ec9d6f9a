# The paper's figure shows colour dithering, mirroring and quarter turns.
flip_horizontal: 0.5
quarter_turns: true
brightness: 0.2
contrast: 0.2
saturation: 0.2
