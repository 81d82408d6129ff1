"""Coevolutionary genetic programming: composite operators and their evolution."""
