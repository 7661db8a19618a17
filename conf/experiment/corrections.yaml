# @package _global_
# cbsel +experiment=corrections dataset=demo
defaults:
  - override /selector: null_importance

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      correction: bonferroni,bh,max_t,none
