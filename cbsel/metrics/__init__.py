"""How predictions are scored, and how sure a score is."""
