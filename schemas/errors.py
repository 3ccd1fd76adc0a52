"""The error that is shown to a user as one message, without a traceback."""

import re


class TocsinError(Exception):
    """A mistake in the input or the set-up. The message names the place and the cause."""

    def tagged(self) -> str:
        return f"TocsinError: {self}"


def find_in(text: str) -> str | None:
    """The message of a TocsinError in a JVM's log or stack trace."""
    found = re.search(r"TocsinError(?:'>)?: (.+)", text)
    return found[1] if found else None
