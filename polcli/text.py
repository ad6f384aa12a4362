"""Users' text, such as file names, made safe to show."""

import re

# Control codes, the marks that reverse or break a line, and the stand-ins for bytes that are not text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """With those characters written out, so that they are shown and not obeyed."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
