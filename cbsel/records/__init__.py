"""The run folder: what a run leaves behind, and reading it again."""
