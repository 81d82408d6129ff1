"""Indexing folders in place. Nothing here writes to them."""
