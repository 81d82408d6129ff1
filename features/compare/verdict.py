"""What comparing two pictures showed."""

from typing import NamedTuple


class Verdict(NamedTuple):
    safe: bool  # the lesser picture can be deleted
    better: int  # 1 for the first, -1 for the second, 0 for neither
    differences: tuple[str, ...]  # none for unrelated pictures

    def swapped(self) -> "Verdict":
        return Verdict(self.safe, -self.better, self.differences)


UNRELATED = Verdict(False, 0, ())
