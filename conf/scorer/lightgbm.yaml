# LightGBM scores each list, with its own defaults and early stopping. It needs the lightgbm extra.
name: lightgbm
