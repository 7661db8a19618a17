# Every key and its default is in docs/config.md. `cbsel --cfg job` prints the composed config.
defaults:
  - cbsel_defaults # generated from the code, so that each default is written once
  - dataset: file
  - selector: smallest # the options are generated too; see `cbsel list`
  - correction: own
  - catboost: fast
  - scorer: default
  - tune: none
  - evaluation: auto
  - compute: local
  - tracking: none
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

hydra:
  # The run folder has its own config.yaml.
  output_subdir: null
  job:
    name: cbsel
    chdir: false
  run:
    dir: runs/${oc.env:CBSEL_RUN_ID}
  sweep:
    dir: runs/${oc.env:CBSEL_RUN_ID}
  callbacks:
    run_folder:
      _target_: cbsel.cli.job.RunFolder
    sweep_folder:
      _target_: cbsel.cli.sweep.SweepFolder
