"""Signed thumbnail addresses, which an <img> on another site can load without a token."""

import hashlib
import hmac
import math
import time
from contextvars import ContextVar
from dataclasses import dataclass

STEPS = 8  # expiry moves in steps, so that an address stays the same for a while and is cached


@dataclass(frozen=True)
class Signer:
    """Signs with an API key's stored hash, so revoking the key ends its addresses."""

    key_id: int
    secret: bytes
    expires: int  # in Unix time

    def signature(self, image_id: int) -> str:
        message = b"%d %d" % (image_id, self.expires)
        code = hashlib.blake2b(message, key=self.secret, digest_size=16).hexdigest()
        return f"{self.key_id}.{self.expires}.{code}"

    def accepts(self, image_id: int, signature: str) -> bool:
        return time.time() < self.expires and hmac.compare_digest(
            self.signature(image_id), signature
        )


current_signer: ContextVar[Signer | None] = ContextVar("signer", default=None)


def expiry(seconds: int) -> int:
    """A time that is at least `seconds` away."""
    step = max(seconds // STEPS, 1)
    return math.ceil((time.time() + seconds) / step) * step


def thumbnail_query(image_id: int, picture_id: int) -> str:
    """The picture's id changes the address when the image comes to show something else."""
    signer = current_signer.get()
    return f"v={picture_id}" + (f"&signature={signer.signature(image_id)}" if signer else "")
