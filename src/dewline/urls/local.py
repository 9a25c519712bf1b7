"""`file:` URLs, which name the files of a local directory source.

`normalize_url` and `parse_user_url` reject them, so no link, redirect, ping or seed list can
produce one.
"""

import os
from pathlib import Path
from urllib.parse import unquote_to_bytes

from dewline.errors import UsageError

LOCAL_ORIGIN = "file://"


def is_local_url(url: str) -> bool:
    return url.startswith("file:///")


def url_to_path(url: str) -> Path:
    """Convert a `file:` URL to an absolute path, without touching the file system."""
    path = url[len("file:") :].removeprefix("//localhost/").removeprefix("///")
    if path.startswith("//"):
        raise UsageError(f"{url[:200]!r} names another host; write it like file:///srv/docs")
    return Path(
        os.path.normpath(b"/" + unquote_to_bytes(path).lstrip(b"/")).decode(
            errors="surrogateescape"
        )
    )


def parse_local_path(text: str) -> Path | None:
    """Return the absolute path that a typed `text` names, or None if it is a web URL.

    A name like `example.org` is a host even if a directory has that name; `./example.org` is not.
    """
    if text[:5].lower() == "file:":
        path = url_to_path(text)
    elif text.startswith(("/", "./", "../", "~/")) or text in (".", "..", "~"):
        path = Path(text).expanduser()
    elif set(text.partition("/")[0]) & set(".:") or not os.path.isdir(text):  # noqa: PTH112
        return None
    else:
        path = Path(text)
    if "\0" in str(path):
        raise UsageError(f"{text[:200]!r} is not a valid path")
    return path.resolve()


def directory_to_url(directory: Path) -> str:
    return directory.as_uri().removesuffix("/") + "/"
