"""How long work reports: the share done, from 0 to 1, and what it is doing. Raise to cancel."""

from collections.abc import Callable

Progress = Callable[[float, str], None]


def silent(share: float, stage: str) -> None:
    """Report to nobody."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """Progress for a step that fills `start` to `end` of the whole."""
    return lambda share, stage: progress(start + min(share, 1) * (end - start), stage)
