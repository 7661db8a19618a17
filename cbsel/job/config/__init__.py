"""From plain values to checked settings."""
