"""Lists and parses the files of a local directory source. It runs in a thread."""

import os
import stat
import time
from pathlib import Path
from typing import NamedTuple

from multidict import CIMultiDict, CIMultiDictProxy

from dewline.errors import UnreadableError
from dewline.fetch.content_encoding import create_size_error
from dewline.fetch.response import Response
from dewline.model.messages import FetchRequest, FetchResult
from dewline.model.reasons import Reason, Verdict
from dewline.parse import media
from dewline.spider.sandbox import Sandbox
from dewline.urls.local import directory_to_url, url_to_path

_HTML_EXTENSIONS = (".html", ".htm", ".xhtml")  # not .php and the like, which are source code here


class DirectoryListing(NamedTuple):
    tags: dict[str, str]  # by file URL: a tag that changes whenever the file does
    errors: dict[str, str]  # by directory URL: why it could not be listed
    device: int | None  # of the root directory


def list_directory(root: Path, data_directory: Path) -> DirectoryListing:
    """List the parsable files under `root`, except hidden ones and those in `data_directory`.

    No symbolic link is followed. A link's target inside `root` is listed under its own name.
    """
    tags, errors, directories = {}, {}, [root]
    while directories:
        directory = directories.pop()
        try:
            for entry in list(os.scandir(directory)):
                if entry.name.startswith((".", "~$")):  # `~$` is an Office lock file
                    continue
                if entry.is_dir(follow_symlinks=False):
                    if Path(entry) != data_directory:
                        directories.append(Path(entry))
                elif entry.is_file(follow_symlinks=False) and _get_media_type(Path(entry)):
                    status = entry.stat(follow_symlinks=False)
                    tags[Path(entry).as_uri()] = f'"{status.st_mtime_ns:x}-{status.st_size:x}"'
        except OSError as error:
            errors[directory_to_url(directory)] = error.strerror or "it cannot be listed"
    device = None if directory_to_url(root) in errors else root.stat().st_dev
    return DirectoryListing(tags, errors, device)


def parse_file(request: FetchRequest, sandbox: Sandbox, max_size: int) -> FetchResult:
    """Read the file at `request.url` and parse it as if a server had sent it."""
    path, now = url_to_path(request.url), time.time()
    try:
        body = _read_file(path, max_size)
    except (OSError, UnreadableError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        return FetchResult(0, now, verdict=Verdict(Reason.ERROR, f"it cannot be read: {cause}"))
    media_type = _get_media_type(path) or media.UNKNOWN
    headers = CIMultiDictProxy(CIMultiDict({"Content-Type": media_type}))
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\n\r\n".encode()
    result = sandbox.parse_response(request, Response(request.url, now, 200, headers, head, body))
    if result.listing:  # its entries must not be fetched
        return FetchResult(0, now, 200, verdict=Verdict(Reason.UNSUPPORTED, "it is a feed"))
    return result


def _read_file(path: Path, max_size: int) -> bytes:
    # The path may have been replaced by a link or a pipe since it was listed.
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    with os.fdopen(descriptor, "rb") as file:
        status = os.fstat(descriptor)
        is_same_file = path.resolve() == path and os.path.samestat(status, path.stat())
        if not (is_same_file and stat.S_ISREG(status.st_mode)):
            raise UnreadableError("it is no longer a regular file")
        if status.st_size > max_size:
            raise create_size_error(max_size)
        return file.read(max_size)


def _get_media_type(path: Path) -> str | None:
    media_type = media.get_type_for_extension(path.suffix)
    is_document = media_type in media.TEXT or media_type in media.BINARY
    return media_type if is_document or path.suffix.lower() in _HTML_EXTENSIONS else None
