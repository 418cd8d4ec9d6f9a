"""Photos and labels: reading, decoding once, grouping, splitting and augmenting."""
