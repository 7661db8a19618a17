"""The audit: columns that give the target away, and entities that no split may part."""
