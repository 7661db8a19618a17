# A holdout; where that cannot decide, test on every row and select on all of them.
method: auto
