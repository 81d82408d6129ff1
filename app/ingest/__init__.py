"""Getting pictures in, by upload or by scanning a folder."""
