# Benjamini and Yekutieli: like bh under any dependence, and stricter.
method: by
