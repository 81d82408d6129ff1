"""Keeping the store in step with folders that we only read."""
