# Try every point of the space.
method: grid
