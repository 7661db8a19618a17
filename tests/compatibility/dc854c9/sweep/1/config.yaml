dataset:
  name: file
  path: table.csv
  target: y
  task: auto
  positive: null
  categorical: []
  numeric: []
  drop: []
  keep: []
  weight: null
  group: null
  time: null
  time_format: null
  encoding: utf-8-sig
  separator: null
  decimal: null
  na_values: []
  header_row: null
  sheet: null
selector:
  name: rfe
  n_features_to_select: null
  step: 1
  importance_type: PredictionValuesChange
  max_rows: 100000
correction:
  method: null
catboost:
  iterations: 10
  depth: 5
  learning_rate: null
  rsm: null
  l2_leaf_reg: null
  border_count: 32
  random_strength: 0.25
  bootstrap_type: MVS
  subsample: 0.5
  boosting_type: Plain
  leaf_estimation_iterations: 1
  max_ctr_complexity: 1
  model_size_reg: 0
  simple_ctr: Borders:Prior=0.5
  combinations_ctr: Borders:Prior=0.5
  has_time: true
scorer:
  iterations: 10
  learning_rate: 0.1
  early_stopping_rounds: 50
  depth: 6
  border_count: 128
  l2_leaf_reg: 3
  rsm: 1
  boosting_type: Plain
  leaf_estimation_iterations: 1
  max_ctr_complexity: 1
  model_size_reg: 0
  simple_ctr: Borders:Prior=0.5
  combinations_ctr: Borders:Prior=0.5
  has_time: true
analysis: []
tune:
  method: none
  n_trials: null
  space: null
  pick: best
  prune: true
  storage: null
  study_name: null
evaluation:
  method: holdout
  metric: null
  folds: 2
  holdout_fraction: 0.2
  tolerance: 0.01
  seed: null
calibration:
  objective: f1
  false_positive_cost: 1.0
  false_negative_cost: 1.0
compute:
  backend: local
  n_jobs: 1
  cache_dir: runs/.cache
  cache_max_gb: 5.0
  address: null
  dry_run: false
  max_seconds: null
seed: 42
