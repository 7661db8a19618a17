"""The models that answer fits. Each owns its parameters, its encoding and its stopping."""
