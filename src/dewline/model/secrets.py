"""Substitutes environment variables into the settings that hold secrets."""

import os
import re

from dewline.errors import DewlineError

_REFERENCE = re.compile(r"\$(\$?)(\{([A-Za-z_]\w*)\})", re.ASCII)


def expand_secret(text: str) -> str:
    """Replace each `${NAME}` in `text` with that environment variable. `$${NAME}` is literal.

    Call it where the secret is used, so that other commands work without the variable and the
    value is never stored.
    """

    def substitute(match: re.Match[str]) -> str:
        if match[1]:
            return f"${match[2]}"
        # A variable that was read from a file often ends in a newline.
        if not (value := os.environ.get(match[3], "").rstrip("\r\n")):
            raise DewlineError(f"The environment variable {match[3]} is not set, or is empty")
        return value

    return _REFERENCE.sub(substitute, text)
