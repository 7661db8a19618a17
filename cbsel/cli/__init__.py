"""The command line: verbs, Hydra, and terminal output."""
