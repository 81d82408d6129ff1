"""The `paper` and `classic` feature sets, and the descriptors that they are made of."""
