"""The operator's tools: keys, backups, status, evaluation and the demo."""
