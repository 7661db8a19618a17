# Your own table: set dataset.path and dataset.target.
name: file
