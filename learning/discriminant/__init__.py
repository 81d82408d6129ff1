"""Discriminant analysis, linear and kernel, on one core of scatters and projections."""
