# Search for score and few features at once.
method: pareto
