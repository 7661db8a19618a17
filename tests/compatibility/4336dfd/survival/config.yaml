dataset:
  name: file
  path: patients.csv
  query: null
  max_rows: 5000000
  test_path: null
  test_from: null
  test: null
  rows: null
  target: days
  task: auto
  objective: auto
  quantile: 0.5
  tweedie_power: 1.5
  exposure: null
  event: died
  positive: null
  negative: null
  categorical: []
  numeric: []
  text:
  - note
  dates: parts
  drop:
  - visits
  - years
  keep: []
  covariates:
  - age
  - site
  protected: []
  trusted: []
  suspects: report
  blocks: null
  costs: null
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
  name: relevance
  alpha: 0.05
  correction_method: bh
  conditional: false
  max_rounds: 20
  max_rows: 100000
correction:
  method: null
catboost:
  iterations: 80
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
  name: linear
  penalty: null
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
