# The selector's own: bonferroni for Boruta, bh for relevance and null importance.
method: null
