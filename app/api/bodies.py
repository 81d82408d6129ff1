"""What the bodies of all requests in flight hold in memory, against one budget."""

from contextvars import ContextVar
from dataclasses import dataclass

from starlette.exceptions import HTTPException

BUDGET = 400 << 20
SMALL = 256 << 10  # a body that holds no more is never turned away
COPIES = 3  # of a body's text: as it came, joined, and parsed
BYTES_PER_VALUE = 200  # Python's objects for one JSON value
MAX_VALUES = 1_000_000


@dataclass
class Budget:
    held: int = 0


@dataclass
class Body:
    budget: Budget
    held: int = 0
    values: int = 0
    largest_file: int = 0

    def hold(self, text: bytes) -> None:
        """Refuses rather than waits: half-read bodies that wait for each other would deadlock."""
        values = sum(map(text.count, b",[{"))  # in JSON, each inner value follows one of these
        self.values += values
        if self.values > MAX_VALUES:
            raise HTTPException(413, f"The body has over {MAX_VALUES:,} values: send it in parts.")
        size = COPIES * len(text) + BYTES_PER_VALUE * values
        self.held += size
        self.budget.held += size
        if self.budget.held > BUDGET and self.held > SMALL:
            raise HTTPException(429, "Many large requests are being answered; try again shortly.")

    def release(self) -> None:
        self.budget.held -= self.held


current_body: ContextVar[Body] = ContextVar("body")
