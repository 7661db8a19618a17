"""Which columns become features, which parts dates and texts offer, and their blocks."""
