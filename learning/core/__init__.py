"""The numerical parts that every learner shares."""
