"""leaflab's Hydra configuration groups."""
