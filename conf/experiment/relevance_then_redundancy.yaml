# @package _global_
# cbsel +experiment=relevance_then_redundancy dataset=demo
defaults:
  - override /selector: boruta_vif

selector:
  boruta:
    rough_fix: true
  vif:
    threshold: 2.5
