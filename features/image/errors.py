"""Why a file gave no picture."""

_TRY_AGAIN = "; try again later"


class PictureError(ValueError):
    """The bytes are no picture that can be read. The message names the cause."""


class PassingError(PictureError):
    """Nothing is known to be wrong with the file: the same bytes may be read a moment later."""


OUT_OF_MEMORY = f"there was not enough memory to read the picture{_TRY_AGAIN}"
BUSY = f"too many large pictures are being read{_TRY_AGAIN}"


def is_passing(message: str) -> bool:
    """Whether a failure that was kept as text was a `PassingError`."""
    return message.endswith(_TRY_AGAIN)
