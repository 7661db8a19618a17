# Larger models with pairs of categories, for weak or deep effects. Several times slower.
iterations: 300
learning_rate: 0.05
depth: 6
border_count: 128
max_ctr_complexity: 2
