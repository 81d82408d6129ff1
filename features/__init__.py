"""Bytes to pictures to numbers. No SQL, no HTTP, no labels."""
