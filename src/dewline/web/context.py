"""The application state and the per-request context that routes receive."""

import hmac
import re
from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated
from urllib.parse import SplitResult, urlencode, urlsplit

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from dewline.collection import Collection
from dewline.model.settings import Settings
from dewline.spider.launcher import get_default_process_count
from dewline.store.settings_file import SettingsWatcher
from dewline.web.access import AccessLevel, CollectionReader
from dewline.web.limits import MAX_VISITOR_RESULTS
from dewline.web.notices import Notice, NoticeStore
from dewline.web.process import WebConfig
from dewline.web.search_pool import SearchPool
from dewline.web.sessions import SessionStore
from dewline.web.tasks import TaskRunner

_TRANSIENT_PARAMETERS = ("token", "notice")
# A browser reads `//host` and `/\host` as another origin, and ignores tabs and newlines in a URL.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


class AppState:
    def __init__(self, collection: Collection, config: WebConfig) -> None:
        self.collection, self.config = collection, config
        self._watcher = SettingsWatcher(
            collection.data_directory, config.overrides, self._validate_settings
        )
        collection.settings = self._watcher.settings
        # Browsers share cookies across ports, so each collection uses its own cookie name.
        self.cookie_name = f"dewline-{sha256(config.token.encode()).hexdigest()[:8]}"
        self.sessions = SessionStore(collection.data_directory.run / "sessions")
        self.notices, self.task_runner = NoticeStore(), TaskRunner()
        self.search_pool = SearchPool(collection, config.searchers or get_default_process_count())
        self.readers = {
            access: CollectionReader(collection, self.search_pool, access) for access in AccessLevel
        }

    @property
    def settings(self) -> Settings:
        return self.collection.settings

    @property
    def settings_error(self) -> str | None:
        return self._watcher.error

    @property
    def public_url(self) -> SplitResult:
        return urlsplit((self.settings.web.public_url or "").rstrip("/"))

    @property
    def prefix(self) -> str:
        return self.public_url.path

    @property
    def secrets(self) -> dict[AccessLevel, str]:
        """The token of each access level that has one."""
        tokens = {AccessLevel.OPERATOR: self.config.token}
        if reader_token := self.settings.web.get_reader_token():
            tokens[AccessLevel.READER] = reader_token
        return tokens

    def reload_settings(self, *, immediately: bool = False) -> None:
        """Apply the settings file if it has changed. `immediately` is for our own writes to it."""
        if self._watcher.poll(immediately=immediately):
            self.collection.settings = self._watcher.settings

    def _validate_settings(self, settings: Settings) -> None:
        self.collection.validate_settings(settings)
        settings.web.get_reader_token()

    def get_token_access(self, token: str) -> AccessLevel:
        candidate = token.strip().encode(errors="replace")
        levels = (
            access
            for access, secret in self.secrets.items()
            if hmac.compare_digest(candidate, secret.encode())
        )
        return max(levels, default=AccessLevel.ANONYMOUS)

    def get_session_access(self, session_id: str) -> AccessLevel:
        levels = (
            access
            for access, secret in self.secrets.items()
            if self.sessions.is_valid(session_id, secret)
        )
        return max(levels, default=AccessLevel.ANONYMOUS)


@dataclass(slots=True)
class RequestContext:
    state: AppState
    request: Request
    access: AccessLevel
    client_key: str | None  # The rate-limit key; None for the operator and local clients.

    @property
    def is_operator(self) -> bool:
        return self.access is AccessLevel.OPERATOR

    @property
    def reader(self) -> CollectionReader:
        return self.state.readers[self.access]

    @property
    def collection(self) -> Collection:
        """The unrestricted collection. Raises HTTP 401 unless the request is the operator's."""
        self.require_operator()
        return self.state.collection

    @property
    def path(self) -> str:
        """The request's path, without the public prefix."""
        path: str = self.request.scope["path"]
        return path.removeprefix(self.state.prefix)

    @property
    def current_path(self) -> str:
        """`path` with its query string, as `redirect` accepts it."""
        return self.build_current_link().removeprefix(self.state.prefix)

    def require_operator(self) -> None:
        if not self.is_operator:
            headers = {"WWW-Authenticate": "Bearer"}
            raise HTTPException(401, "This needs the operator's token.", headers)

    def build_link(self, path: str, /, **parameters: object) -> str:
        """Return the prefixed URL path for `path`, omitting empty `parameters`."""
        query = urlencode({name: value for name, value in parameters.items() if value}, doseq=True)
        return self.state.prefix + path + (f"?{query}" if query else "")

    def build_absolute_url(self, path: str, /, **parameters: object) -> str:
        """Return `build_link(path, **parameters)` as an absolute URL."""
        origin = self.state.public_url if self.state.public_url.netloc else self.request.url
        return f"{origin.scheme}://{origin.netloc}{self.build_link(path, **parameters)}"

    def build_current_link(self, **changes: object) -> str:
        """Return a link to the current page, with its query parameters updated by `changes`."""
        return self.build_link(self.path, **self.get_parameters(**changes))

    def get_parameters(self, **changes: object) -> dict[str, object]:
        """Return the request's non-empty query parameters, updated with `changes`."""
        query = self.request.query_params
        names = (name for name in query if query[name] and name not in _TRANSIENT_PARAMETERS)
        return {name: query.getlist(name) for name in names} | changes

    def redirect(self, path: str, notice: Notice | None = None) -> Response:
        """Return a 303 to the page at `path`, which shows `notice` once.

        `path` may come from a form. Anything but a local path leads to the home page.
        """
        location = self.state.prefix + (path if _LOCAL_PATH.fullmatch(path) else "/")
        if notice:
            separator = "&" if "?" in location else "?"
            location += f"{separator}notice={self.state.notices.add_notice(notice)}"
        return RedirectResponse(location, 303)

    def pop_notice(self) -> Notice | None:
        return self.state.notices.pop_notice(self.request.query_params.get("notice", ""))

    def check_result_limit(self, limit: int | None) -> None:
        if self.client_key and limit and limit > MAX_VISITOR_RESULTS:
            message = f"limit: at most {MAX_VISITOR_RESULTS} without the operator's token"
            raise HTTPException(400, message)


async def _get_context(request: Request) -> RequestContext:
    context: RequestContext = request.scope["context"]
    context.request = request  # This instance holds the path parameters and the parsed form.
    return context


async def _get_operator_context(request: Request) -> RequestContext:
    context = await _get_context(request)
    context.require_operator()
    return context


VisitorContext = Annotated[RequestContext, Depends(_get_context)]
OperatorContext = Annotated[RequestContext, Depends(_get_operator_context)]
