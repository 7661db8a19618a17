# Westfall and Young: bounds the chance of any false selection. Null importance only.
method: max_t
