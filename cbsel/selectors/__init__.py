"""The selector contract, and a file or a package for each method."""
