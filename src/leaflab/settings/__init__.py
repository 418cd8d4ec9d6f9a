"""From command lines, keywords and YAML files to typed settings. Hydra stops here."""
