"""Tables where they live: files, folders, object stores and databases, read in batches."""
