# LightGBM scores each list, with early stopping. It needs the lightgbm extra.
name: lightgbm
