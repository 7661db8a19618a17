# Let Optuna's TPE sampler propose the trials.
method: tpe
