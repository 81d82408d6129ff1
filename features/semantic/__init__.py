"""The `semantic` feature set: SigLIP 2 (Tschannen and others, 2025) beside `classic`."""
