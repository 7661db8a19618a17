"""Which method to adopt, from any set of saved runs."""
