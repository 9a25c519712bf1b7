"""Editing dewline.toml without losing its comments, and reloading it when it changes."""

import time
import tomllib
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import msgspec

from dewline.errors import DewlineError
from dewline.model.settings import Settings, parse_settings
from dewline.store.data_directory import DataDirectory, write_atomically
from dewline.store.lock import acquire_lock
from dewline.urls.normalize import parse_user_url, strip_scheme_and_www

# An editor may truncate or rename the file while saving, which must not be read as "no settings".
_SETTLE_SECONDS = 0.5


class SettingsWatcher:
    """Holds the settings of the file with `overrides` on top, as of the last `poll`.

    Changed settings are rejected if they do not parse, or if `validate` raises DewlineError.
    """

    def __init__(
        self,
        data_directory: DataDirectory,
        overrides: Mapping[str, Any],
        validate: Callable[[Settings], None],
    ) -> None:
        self._validate = validate
        self._data_directory, self._overrides = data_directory, overrides
        self._seen = self._applied = self._read_file()
        self._seen_at = 0.0
        self.settings = self._load_settings()
        self.error: str | None = None  # Why the file's current content was rejected.

    def poll(self, *, immediately: bool = False) -> bool:
        """Reload the file if it has changed, and return whether `settings` now differs.

        Unless `immediately` is true, the new content must first be stable for a moment.
        """
        if (content := self._read_file()) != self._seen:
            self._seen, self._seen_at = content, time.monotonic()
        is_stable = immediately or time.monotonic() - self._seen_at >= _SETTLE_SECONDS
        if content == self._applied or not is_stable:
            return False
        self._applied, previous = content, self.settings
        try:
            self._validate(settings := self._load_settings())
            self.settings, self.error = settings, None
        except (DewlineError, OSError) as error:
            self.error = str(error)
        return self.settings != previous

    def _load_settings(self) -> Settings:
        table = msgspec.to_builtins(self._data_directory.load_settings())
        return parse_settings(_merge_tables(table, self._overrides))

    def _read_file(self) -> bytes | None:
        try:
            return self._data_directory.settings_file.read_bytes()
        except OSError:
            return None


def edit_settings(data_directory: DataDirectory, changes: Mapping[tuple[str, ...], object]) -> None:
    """Set each key path in `changes` to its value, or delete it if the value is None.

    In `("site", host, name)`, `host` selects the table that applies to that host, however the file
    spells it. If the result is invalid, UsageError is raised and nothing is written.
    """
    import tomlkit

    path = data_directory.settings_file.resolve()
    with acquire_lock(data_directory, "settings", wait=True) or nullcontext():
        data_directory.load_settings()  # Reports a file that is already invalid.
        original = path.read_text("utf-8-sig") if path.exists() else ""
        document = tomlkit.parse(original)
        for (*table_names, name), value in changes.items():
            if table_names[:1] == ["site"]:
                table_names[1] = _find_site_key(document.get("site", {}), table_names[1])
            table: Any = document
            for table_name in table_names:
                table = (
                    table.get(table_name, {}) if value is None else table.setdefault(table_name, {})
                )
            if value is None:
                table.pop(name, None)
            else:
                table[name] = value
        if (text := tomlkit.dumps(document)) != original:
            parse_settings(tomllib.loads(text))
            write_atomically(path, text.encode())


def _find_site_key(sites: Mapping[str, object], host: str) -> str:
    """Return the key in `sites` that `Settings.get_site(host)` reads, or else a new key."""
    keys = {strip_scheme_and_www(parse_user_url(key)).rstrip("/"): key for key in sites}
    host = host.removeprefix("www.")
    return keys.get(host) or keys.get(host.rpartition(":")[0], host)


def _merge_tables(table: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    return table | {
        name: _merge_tables(table.get(name, {}), value) if isinstance(value, dict) else value
        for name, value in overrides.items()
    }
