# Drawn leaves in four classes: this many in each.
generated: 60
