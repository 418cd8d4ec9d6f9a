# Adam at a constant rate, and nothing else: the base of the papers' recipes.
