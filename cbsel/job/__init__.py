"""The whole job: from a config and a table to a run."""
