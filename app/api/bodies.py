"""What the bodies of all requests in flight hold in memory, against one budget."""

from contextvars import ContextVar
from dataclasses import dataclass

from starlette.exceptions import HTTPException

BUDGET = 400 << 20
SMALL = 256 << 10  # a body that holds no more is never turned away
COPIES = 3  # of a body's text: as it came, joined, and parsed
BYTES_PER_VALUE = 200  # Python's objects for one JSON value


@dataclass
class Budget:
    held: int = 0


@dataclass
class Body:
    budget: Budget
    held: int = 0
    largest_file: int = 0

    def hold(self, text_bytes: int, values: int = 0) -> None:
        """Refuses rather than waits: half-read bodies that wait for each other would deadlock."""
        size = COPIES * text_bytes + BYTES_PER_VALUE * values
        self.held += size
        self.budget.held += size
        if self.budget.held > BUDGET and self.held > SMALL:
            raise HTTPException(429, "Many large requests are being answered; try again shortly.")

    def release(self) -> None:
        self.budget.held -= self.held


current_body: ContextVar[Body] = ContextVar("body")
