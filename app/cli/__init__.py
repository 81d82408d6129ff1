"""The command line. Commands import what they use, so that `--help` is quick."""
