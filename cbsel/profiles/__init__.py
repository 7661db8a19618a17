"""The statistics of profiles and drift: each column in bins, against the target and against later rows. No fits."""
