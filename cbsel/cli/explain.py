"""The verb `explain`."""

import argparse


def explain(options: argparse.Namespace) -> None:
    """Tell what became of one column in a run or a sweep, and why."""
