"""Cross-validation, reports, metrics and baselines."""
