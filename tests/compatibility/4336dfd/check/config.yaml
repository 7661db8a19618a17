dataset:
  name: file
  path: table.csv
  query: null
  max_rows: 5000000
  test_path: later.csv
  test_from: null
  test: null
  rows: null
  target: y
  task: auto
  objective: auto
  quantile: 0.5
  tweedie_power: 1.5
  exposure: null
  event: null
  positive: null
  negative: null
  categorical: []
  numeric: []
  text: []
  dates: parts
  drop: []
  keep: []
  covariates: []
  protected: []
  trusted: []
  suspects: report
  blocks:
    labels:
    - kind
    - colour
  costs:
    strong: 5.0
  weight: null
  count: null
  group: null
  time: null
  fold: null
  repeated_rows: auto
  time_format: null
  encoding: utf-8-sig
  separator: null
  escape: null
  short_rows: false
  decimal: null
  na_values: []
  header_row: null
  sheet: null
  transpose: false
selector:
  name: check
correction:
  method: null
catboost:
  iterations: 15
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
  model_size_reg: 0
  max_ctr_complexity: 1
  simple_ctr: Borders:Prior=0.5
  combinations_ctr: Borders:Prior=0.5
  has_time: true
scorer:
  iterations: auto
  learning_rate: auto
  early_stopping_rounds: 30
  depth: auto
  border_count: auto
  bootstrap_type: MVS
  subsample: auto
  score_function: L2
  l2_leaf_reg: auto
  rsm: auto
  boosting_type: Plain
  leaf_estimation_iterations: 1
  model_size_reg: 0
  max_ctr_complexity: auto
  simple_ctr: auto
  combinations_ctr: auto
  has_time: true
analysis: []
tune:
  method: none
  n_trials: null
  space: null
  pick: best
  max_features: null
  batch_size: null
  prune: true
  storage: null
  study_name: null
evaluation:
  method: holdout
  metric: null
  folds: null
  holdout_fraction: 0.2
  every_row: null
  split: both
  gap: null
  tolerance: 0.05
  seed: null
calibration:
  objective: f1
  false_positive_cost: 1.0
  false_negative_cost: 1.0
compute:
  backend: local
  n_jobs: 1
  cache_dir: null
  cache_max_gb: 5.0
  address: null
  dry_run: false
  max_seconds: null
tracking:
  name: none
seed: 42
