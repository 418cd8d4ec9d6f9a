# The paper names flips and rotations.
flip_horizontal: 0.5
flip_vertical: 0.5
quarter_turns: true
