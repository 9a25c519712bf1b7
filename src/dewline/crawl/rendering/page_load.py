"""The requests of one page during one render: their limits, and the dependencies that they form."""

from collections.abc import Callable
from functools import partial

from dewline.crawl.rendering.loader import ResourceLoader, is_transient_failure
from dewline.crawl.rendering.store import Dependency
from dewline.frontier.hosts import Host
from dewline.model.messages import FetchResult
from dewline.model.pages import Page
from dewline.model.rendering import Resource, ResourceRequest
from dewline.model.settings import Limits

MAX_BYTES = 50_000_000
MAX_URL_LENGTH_IN_MESSAGE = 200


class PageLoad:
    def __init__(self, loader: ResourceLoader, limits: Limits, host: Host, page: Page) -> None:
        self._loader, self._limits, self._host, self._page = loader, limits, host, page
        self._request_count = self._byte_count = 0
        self.results: dict[ResourceRequest, FetchResult] = {}
        self.exceeded_limit: str | None = None

    def serve_resource(
        self, request: ResourceRequest, reply: Callable[[Resource | None], None]
    ) -> None:
        self._request_count += 1
        if self._request_count > self._limits.render_requests:
            self.exceeded_limit = (
                f"{self._limits.render_requests:,} requests (limits.render_requests)"
            )
        elif self._byte_count > MAX_BYTES:
            self.exceeded_limit = f"{MAX_BYTES:,} bytes of resources"
        if self.exceeded_limit:
            reply(None)
        else:
            on_loaded = partial(self._on_loaded, request, reply)
            self._loader.load(
                self._host, request, on_loaded, fetched_after=self._page.fetched or 0.0
            )

    def get_dependencies(self, resource_urls: list[str]) -> list[Dependency]:
        """Return what the page requested, and those of `resource_urls` that its tab had cached."""
        dependencies = [Dependency.from_result(*item) for item in self.results.items()]
        cached_urls = set(resource_urls) - {request.url for request in self.results}
        cached = (
            self._loader.get_static_dependency(self._host, url) for url in sorted(cached_urls)
        )
        return [*dependencies, *filter(None, cached)]

    def find_outage(self, previous: list[Dependency]) -> str | None:
        """Describe a temporary failure that may have left the page incomplete, if there was one.

        That is one of a resource that the stored copy was made with (`previous`), or on the first
        attempt, of any resource on the page's own host.
        """
        required_urls = {dependency.request.url for dependency in previous if dependency.digest}
        for request, result in self.results.items():
            is_own = request.url.startswith(f"{self._host.origin}/") and not self._page.failures
            if is_transient_failure(result) and (is_own or request.url in required_urls):
                return _describe_failure(request, result)
        return None

    def explain_empty_page(self) -> str:
        """Return why the page may have no content although its scripts have run."""
        if self.exceeded_limit:
            return f"the page is empty after reaching the limit of {self.exceeded_limit}"
        failures = [
            item
            for item in self.results.items()
            if not 200 <= item[1].status < 400 or item[1].verdict
        ]
        if failures:
            request, result = min(
                failures, key=lambda item: not item[0].url.startswith(self._host.origin)
            )
            return f"the page is empty, and {_describe_failure(request, result)}"
        return "the page is empty even after its scripts have run"

    def _on_loaded(
        self,
        request: ResourceRequest,
        reply: Callable[[Resource | None], None],
        result: FetchResult,
    ) -> None:
        self.results[request] = result
        self._byte_count += len(result.resource.body) if result.resource else 0
        reply(result.resource)


def _describe_failure(request: ResourceRequest, result: FetchResult) -> str:
    cause = result.verdict.message if result.verdict else f"it answered {result.status}"
    return f"its request for {request.url[:MAX_URL_LENGTH_IN_MESSAGE]} failed: {cause}"
