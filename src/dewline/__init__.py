"""A polite, always-fresh web crawler and search engine.

with dewline.open("dewline-data") as collection:
    collection.crawl("https://example.org/docs/")
    print(collection.search("installing").results[0].url)
"""

import os
from typing import TYPE_CHECKING

from dewline.errors import BusyError, DewlineError, UsageError

if TYPE_CHECKING:
    from dewline.collection import Collection

__version__ = "0.1.0"
__all__ = ["BusyError", "Collection", "DewlineError", "UsageError", "open"]


def open(path: str | os.PathLike[str] | None = None) -> "Collection":
    """Open the collection in the data directory `path`.

    `path` defaults to `DEWLINE_DATA`, then to `./dewline-data`. The directory is created on the
    first write.
    """
    from dewline.collection import Collection

    return Collection(path or os.environ.get("DEWLINE_DATA") or "dewline-data")


def __getattr__(name: str) -> object:
    # Spider processes import this package too, and must not pay for importing the facade.
    if name == "Collection":
        from dewline.collection import Collection

        return Collection
    raise AttributeError(f"module 'dewline' has no attribute {name!r}")
