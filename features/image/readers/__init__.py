"""One module a format, each with `frames(data, view)`, which reads headers only."""
