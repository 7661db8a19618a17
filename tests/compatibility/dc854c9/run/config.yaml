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
  name: boruta_vif
  steps:
  - boruta
  - vif
  boruta:
    max_iter: 100
    alpha: 0.05
    correction_method: bonferroni
    importance_type: PredictionValuesChange
    patience: 5
    drop_rejected: true
    rough_fix: false
    sample_fraction: 0.6
    max_rows: 100000
  vif:
    threshold: 5.0
    scoring_method: oof
    cv_folds: 5
    holdout_fraction: 0.2
    max_target_cardinality: 50
    model: catboost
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
  max_ctr_complexity: 1
  model_size_reg: 0
  simple_ctr: Borders:Prior=0.5
  combinations_ctr: Borders:Prior=0.5
  has_time: true
scorer:
  iterations: 2000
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
analysis:
- calibration
tune:
  method: grid
  n_trials: null
  space:
    vif:
      threshold:
      - 5
      - 1000
  pick: best
  prune: true
  storage: null
  study_name: null
evaluation:
  method: holdout
  metric: null
  folds: 5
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
