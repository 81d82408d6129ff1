"""Training, model versions, and changing the feature set."""
