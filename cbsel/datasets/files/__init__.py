"""From a file of any supported format to named columns of cells, and back."""
