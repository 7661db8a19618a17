"""From a file as people saved it to a table, with an account of what was made of it."""
