"""Stored images: looking them up, changing them, their files and their duplicates."""
