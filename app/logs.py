"""Log lines that a file's name can neither forge nor use to steer a terminal."""

import logging
import re

# Controls, line separators, marks that reverse the text, and the bytes of undecodable names.
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], "" if text is None else str(text))


class PlainFormatter(logging.Formatter):
    """Only a record's first line starts at the margin; its traceback is indented."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return plain(super().formatMessage(record).rstrip("\n"))

    def format(self, record: logging.LogRecord) -> str:
        return "\n    ".join(map(plain, super().format(record).split("\n")))


def configure_logging(level: str = "INFO") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(PlainFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("app").setLevel(level)
