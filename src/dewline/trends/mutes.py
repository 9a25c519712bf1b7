"""The words, sites and stories that the operator has removed from the charts."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from dewline.model.units import to_datetime
from dewline.trends.models import Item, MuteKind

# Scripts from Thai (U+0E00) onward are mostly written without spaces, so have no word boundaries.
_WORD_CHARACTER = r"[^\W\u0e00-\u1dff\u3000-\ud7ff]"


class Mute(Struct, frozen=True):
    kind: MuteKind
    value: str  # a word or phrase in lower case, an owner's name, or a story's ID
    at: datetime
    title: str = ""  # of a story
    url: str = ""  # of a story's lead, which identifies it if a rebuild changes its ID


class MuteFilter:
    def __init__(self, mutes: Iterable[Mute] = ()) -> None:
        self.mutes = list(mutes)
        self.sites = {mute.value for mute in self.mutes if mute.kind == "site"}
        self._stories = [mute for mute in self.mutes if mute.kind == "story"]
        words = "|".join(re.escape(mute.value) for mute in self.mutes if mute.kind == "word")
        pattern = rf"(?<!{_WORD_CHARACTER})(?:{words})(?!{_WORD_CHARACTER})"
        self._words = re.compile(pattern) if words else None

    def is_muted(self, item: Item) -> bool:
        """Return whether `item` is a muted story, or has a muted word in its title or `words`."""
        if any(item.id == story.value or story.url in item.pages for story in self._stories):
            return True
        texts = map(normalize_phrase, (item.title, *item.words))
        return self._words is not None and any(map(self._words.search, texts))


def normalize_phrase(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def list_mutes(db: sqlite3.Connection) -> list[Mute]:
    """`db` is the crawl database, since mutes must survive a rebuild of the charts."""
    rows = db.execute("SELECT kind, value, at, title, url FROM mutes ORDER BY kind, value")
    return [Mute(kind, value, to_datetime(at), title, url) for kind, value, at, title, url in rows]


def add_mute(db: sqlite3.Connection, mute: Mute) -> None:
    row = (mute.kind, mute.value, mute.at.timestamp(), mute.title, mute.url)
    db.execute("INSERT OR IGNORE INTO mutes VALUES (?, ?, ?, ?, ?)", row)


def remove_mute(db: sqlite3.Connection, mute: Mute) -> None:
    db.execute("DELETE FROM mutes WHERE kind = ? AND value = ?", (mute.kind, mute.value))
