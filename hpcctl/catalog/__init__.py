"""What Azure offers and accepts, as data."""
