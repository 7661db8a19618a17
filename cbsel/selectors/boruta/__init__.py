"""Boruta: the selector, the fits of an iteration, and the tally of hits."""
