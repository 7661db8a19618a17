# Like bh, and gains power where many features are relevant.
method: storey
