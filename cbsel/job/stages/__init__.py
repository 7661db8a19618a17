"""The stages that the pipelines of a run and of a check are made of."""
