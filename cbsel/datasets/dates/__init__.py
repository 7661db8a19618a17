"""From cells to dates: their spellings, their formats, their zones and their order."""
