"""The selector contract, and a file per method."""
