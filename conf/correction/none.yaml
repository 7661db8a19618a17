# Raw p-values.
method: none
