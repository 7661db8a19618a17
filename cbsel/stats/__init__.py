"""Statistics that need no model: associations, corrections, direct tests, bins, profiles and drift."""
