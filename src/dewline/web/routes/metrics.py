"""The Prometheus endpoint `/metrics`. It exposes only counts, and names no site."""

from collections.abc import Iterator

from fastapi import APIRouter, Response
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Histogram,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import Scope

from dewline.model.states import State
from dewline.web.context import AppState

_LATENCY_BUCKETS = 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0


class HttpMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._latency = Histogram(
            "dewline_http_request_seconds",
            "Response time, by route and status",
            ["route", "status"],
            buckets=_LATENCY_BUCKETS,
            registry=self.registry,
        )

    def record_response(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", "other")
        self._latency.labels(route, status).observe(seconds)


class _CrawlCollector(Collector):
    def __init__(self, state: AppState) -> None:
        self._state = state

    def collect(self) -> Iterator[Metric]:
        status = self._state.collection.status()
        live = status.crawl
        urls = GaugeMetricFamily("dewline_urls", "Known URLs, by state", labels=["state"])
        for state in State:
            urls.add_metric([state], status.states.get(state, 0))
        yield urls
        for name, description, value in (
            ("sources", "Sources", status.sources),
            ("hosts", "Known hosts", status.hosts),
            ("disk_bytes", "Size of the data directory", status.disk),
            ("alerts", "Open incidents", sum(not a.ended for a in status.alerts)),
            ("searchers", "Search worker processes", self._state.search_pool.process_count),
            ("crawler_running", "1 while a crawler runs", live is not None),
            ("crawler_paused", "1 while it lacks disk space", bool(live and live.paused)),
            ("crawler_in_flight", "Requests leased to spiders", live.in_flight if live else 0),
            ("crawler_spiders", "Spiders", sum(n.spiders for n in live.nodes) if live else 0),
        ):
            yield GaugeMetricFamily(f"dewline_{name}", description, value)
        for name in ("requests", "pages", "errors"):
            description = f"{name.capitalize()} since the crawler started"
            yield CounterMetricFamily(
                f"dewline_crawler_{name}", description, getattr(live, name, 0)
            )


def create_router(state: AppState, http_metrics: HttpMetrics) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    http_metrics.registry.register(_CrawlCollector(state))

    @router.get("/metrics")
    def get_metrics() -> Response:
        return Response(generate_latest(http_metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
