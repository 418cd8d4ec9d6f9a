"""Starting from earlier weights, freezing, and training on a frozen trunk."""
