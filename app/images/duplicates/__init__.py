"""Copies that can be deleted with nothing lost, and edited versions that cannot."""
