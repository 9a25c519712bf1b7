"""Runs one crawl and builds its summary."""

import asyncio
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import uvloop

from dewline.crawl.background_jobs import create_background_jobs
from dewline.crawl.metrics import count_unchanged
from dewline.crawl.options import CrawlOptions, require_contact
from dewline.crawl.scope_hints import find_scope_hint
from dewline.crawl.summary import INTERRUPTED, STOP_REQUESTED, CrawlSummary, LeftAlone
from dewline.crawl.url_server import UrlServer
from dewline.fetch.validation import validate_settings
from dewline.indexer.process import IndexerProcess
from dewline.jobs import run_to_completion
from dewline.model.settings import Settings
from dewline.model.sources import SourceRequest
from dewline.model.states import State
from dewline.model.units import format_duration, to_datetime
from dewline.reports.sources import get_source_statuses
from dewline.spider.pool import SpiderPool
from dewline.store.data_directory import DataDirectory
from dewline.writer.client import open_session
from dewline.writer.session import WriterSession


def run_crawl(
    data_directory: DataDirectory, settings: Settings, pool: SpiderPool, options: CrawlOptions
) -> CrawlSummary:
    validate_settings(settings)
    with ExitStack() as stack:
        session = stack.enter_context(open_session(data_directory, settings))
        if options.forever:  # the counts would grow without limit, and are never reported
            session.database.exclusions = None
        _apply_options(session, options)
        if not options.forever:  # now, so that this run's indexer gets the new text
            run_to_completion(session.reextraction.reextract_pages())
        session.commit()
        # A fetch slot that a polite crawl misses is lost, whereas the indexer can catch up.
        indexer = IndexerProcess(data_directory, settings, niceness=8 if settings.delay else 0)
        stack.callback(indexer.kill)
        jobs = create_background_jobs(session, indexer)
        server = UrlServer(session, pool, indexer, jobs, options)
        _run_event_loop(server)
        session.database.checkpoint()  # now, while the indexer is busy, rather than on close
        indexer.wait()
        if server.stop_reason not in (INTERRUPTED, STOP_REQUESTED):
            for job in jobs:
                job.finish()
        if settings.daily_budget:  # a short crawl from cron must respect the budget too
            session.scheduler.rebalance_sample(time.time())
        session.commit()
        summary = _build_summary(session, server)
        sources = get_source_statuses(session.database, settings, session.database.get_sources())
        summary.problems += [*server.render_stage.list_problems(), *options.seed_problems]
        summary.problems += [f"{s.url}: {s.problem}" for s in sources if s.problem]
        start_urls = {request.url for request in options.sources}
        scopes = session.frontier.scopes
        for source in scopes.sources.values():
            if source.url in start_urls and (
                hint := find_scope_hint(session.database, scopes, source)
            ):
                summary.hints.append(hint)
        return summary


def _apply_options(session: WriterSession, options: CrawlOptions) -> None:
    if options.sources:
        session.sources.add_sources(options.sources)
    elif options.source_defaults != SourceRequest():
        session.sources.update_all_sources(options.source_defaults)
    if session.frontier.scopes.has_web_scope:
        require_contact(session.settings)
    if options.recheck:
        session.controls.recrawl_prefix()


def _run_event_loop(server: UrlServer) -> None:
    async def serve() -> None:
        if threading.current_thread() is threading.main_thread():
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(
                    signal_number, server.stop, INTERRUPTED
                )
        await server.run()

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # called from a notebook or other async code, whose thread has a loop already
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(_run_event_loop, server).result()
    return uvloop.run(serve())


def _build_summary(session: WriterSession, server: UrlServer) -> CrawlSummary:
    counts, states, now = server.dispatcher.counts, session.database.get_state_counts(), time.time()
    waiting = (
        host for host in session.frontier.hosts if host.auxiliary_requests or host.due <= now
    )
    left = [
        LeftAlone(
            host.origin,
            to_datetime(max(host.delay_state.ready_at, now)),
            "the operator has paused it"
            if host.paused
            else host.delay_state.error_message
            or f"its crawl delay is {format_duration(host.delay_state.delay)}",
        )
        for host in waiting
        if host.paused or host.delay_state.failure_count or not server.stop_reason
    ]
    exclusions = session.database.exclusions
    return CrawlSummary(
        seconds=round(server.metrics.elapsed_seconds, 2),
        requests=counts["requests"],
        pages=counts["pages"],
        new=counts["new"],
        changed=counts["changed"],
        unchanged=count_unchanged(counts),
        errors=counts["errors"],
        indexed=states.get(State.INDEXED, 0),
        rendered=server.render_stage.rendered_count,
        queued=states.get(State.QUEUED, 0),
        stopped=server.stop_reason,
        left=left,
        problems=list(session.database.get_outages().values()),
        withheld=exclusions.count_withheld() if exclusions else {},
        removed=exclusions.count_removed() if exclusions else {},
    )
