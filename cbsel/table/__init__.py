"""The table that selectors see, and the ways to split and shuffle its rows."""
