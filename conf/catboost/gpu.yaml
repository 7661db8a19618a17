# The fast preset on a GPU, one fit at a time. null leaves the category statistics to CatBoost.
task_type: GPU
simple_ctr: null
combinations_ctr: null
