"""What `cbsel` and `cbsel --help` print."""

import textwrap

from cbsel.selectors.built_in import BUILT_IN

_SELECTORS = textwrap.fill(
    " | ".join(BUILT_IN), 100, initial_indent="  selector=    ", subsequent_indent=" " * 15
)

GUIDE = """\
cbsel finds which columns of a table to keep, says why, and checks the model without the rest.

  cbsel dataset=demo                                    try it on a generated table
  cbsel dataset.path=train.csv dataset.target=default   your own CSV, Parquet or Excel file
  cbsel --help                                          selectors, tuning, sweeps and verbs"""

HELP = f"""\
cbsel: feature selection on CatBoost, with an honest verdict.

Usage
  cbsel KEY=VALUE...                   one run, saved under runs/
  cbsel -m KEY=A,B KEY=C,D...          a sweep over every combination, with a leaderboard
  cbsel predict RUN FILE -o OUT        score the rows of a file with a run's model
  cbsel apply RUN FILE -o OUT          keep a run's selected columns of another file
  cbsel check RUN TABLE [--strict]     the gate: whether a run's saved model still works on a later table
  cbsel explain RUN_OR_SWEEP FEATURE   what became of one column, and why
  cbsel replay RUN_OR_SWEEP [--strict] run again from the saved config and report any difference
  cbsel compare RUN_OR_SWEEP...        which method to adopt, and how the feature sets differ
  cbsel list [SELECTOR]                selectors, their settings, and presets
  cbsel cache [--max-gb N]             see or shrink the cache of fits

The table
  dataset.path=FILE dataset.target=COLUMN, or dataset=demo | breast_cancer | diabetes
  dataset.path=FOLDER | PATTERN | URL  Parquet, Delta, s3:// or a database with "dataset.query=SQL"
  "dataset.drop=[a,b]"  "dataset.keep=[a,b]"  "dataset.categorical=[a,b]"  "dataset.na_values=[-999]"
  "dataset.text=[a,b]"                 free text; dates offer their parts unless dataset.dates=exclude
  "dataset.rows={{grade:[A,B]}}"         only these rows; a range is {{year:{{from:2023,to:2025}}}}
  dataset.max_rows=auto | N | null     a longer table is sampled as it is read
  "dataset.positive=[a,b]" "dataset.negative=[c]"   the labels of each class; other rows are unlabelled
  dataset.group=COLUMN  dataset.time=COLUMN  dataset.weight=COLUMN  dataset.fold=COLUMN
  "dataset.covariates=[a,b]"           in every model; features are judged by what they add
  "dataset.protected=[a,b]"            never used; the report names their stand-ins
  dataset.event=COLUMN                 survival: the target is a follow-up time
  "dataset.blocks={{bureau:[a,b]}}"      columns that stay or go together
  "dataset.costs={{bureau:2.5,c:0.1}}"   the price of a block or a column
  dataset.test_path=FILE               a second table, for the verdict and the drift
  dataset.test_from=DATE               or the rows from this dataset.time on
  dataset.suspects=report | drop       what to do with likely leaks; "dataset.trusted=[a,b]" clears some
  dataset.objective=auto | rmse | log_rmse | mae | quantile | poisson | gamma | tweedie

Choices (the default is first)
{_SELECTORS}
  correction=  own | bonferroni | holm | bh | by | storey | max_t | none
  tune=        none | grid | tpe | pareto
  evaluation=  auto | holdout | nested | cv | none
  catboost=    fast | thorough | gpu
  scorer=      default | linear | lightgbm
  compute=     local | dask
  tracking=    none | mlflow
  "analysis=[calibration,interactions,oof,worth]"
  seed=42

Any setting can follow, such as selector.max_features=20, catboost.depth=6 or tune.n_trials=50.
  --json, --quiet                      print only result.json, or only errors; verbs take them too
  --cfg job                            print the config and stop
  compute.dry_run=true                 estimate the fits and the time
  selector.current=RUN                 change that run's list only where it surely pays
  +experiment=NAME                     use conf/experiment/NAME.yaml, or that of --config-dir DIR
  --hydra-help                         Hydra's other flags

Examples
  cbsel dataset=demo                      the shortest list that can be vouched for
  cbsel dataset=demo selector=relevance   what is related to the target
  cbsel dataset=demo selector=vif         what is redundant
  cbsel -m dataset=demo selector=smallest,rfe selector.rfe.step=0.3 seed=0,1,2

Fits are cached, so the same command continues an interrupted run.
Exit status: 0 done; 2 a mistake in the config or the data; 3 partial, as time ran out; 1 anything else."""
