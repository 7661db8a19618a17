# The fast preset on a GPU, one fit at a time. null hands a parameter back to CatBoost.
task_type: GPU
rsm: null
simple_ctr: null
combinations_ctr: null
