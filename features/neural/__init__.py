"""The `neural` feature set."""
