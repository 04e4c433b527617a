"""Finding the optimum, and what is needed to do so with no starting values."""
