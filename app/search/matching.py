"""Verified matches: the images that show the query's very picture, or its very object."""

from dataclasses import dataclass


@dataclass
class Overlap:
    """Where two pictures overlap: one polygon, in fractions of each upright picture."""

    query: list[tuple[float, float]]
    image: list[tuple[float, float]]
    mirrored: bool
    rotation: int  # degrees by which the query is turned clockwise, after any mirroring
