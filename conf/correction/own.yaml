# The selector's own: bonferroni for Boruta, bh for null importance.
method: null
