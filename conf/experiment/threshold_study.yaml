# @package _global_
# cbsel +experiment=threshold_study dataset=demo
defaults:
  - override /selector: null_importance
  - override /tune: grid

selector:
  score: percentile
tune:
  pick: one_se
  space:
    importance: [split, gain]
    threshold: [50, 80, 90, 95, 99]
