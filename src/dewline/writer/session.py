"""The composition root: builds each service of the writer once, from the services that it uses."""

import time
from contextlib import ExitStack, closing
from typing import IO, Self

from dewline.alerts.health_monitor import HealthMonitor
from dewline.alerts.job import AlertJob
from dewline.alerts.outbox import Outbox
from dewline.alerts.sender import AlertSender
from dewline.dedup.exact import Deduplicator
from dewline.freshness.revisit.scheduler import RevisitScheduler
from dewline.frontier.discovery import Discovery
from dewline.frontier.frontier import Frontier
from dewline.importer.directory_sync import DirectorySync
from dewline.importer.importer import PageImporter
from dewline.ingest.pipeline import IngestPipeline
from dewline.ingest.reextraction import CaptureParser, ReextractionJob
from dewline.ingest.restrictions import RestrictionEnforcer
from dewline.jobs import RunState
from dewline.maintenance.compaction import Compactor
from dewline.maintenance.job import MaintenanceJob
from dewline.maintenance.repair import Repairer
from dewline.model.settings import Settings
from dewline.model.units import MINUTE
from dewline.push.commands import PingCommands
from dewline.push.handler import PingHandler
from dewline.push.indexnow import IndexNowService
from dewline.push.submissions import SubmissionManager
from dewline.push.websub import WebSubSubscriber
from dewline.sources.controls import CrawlControls
from dewline.sources.manager import SourceManager
from dewline.store.data_directory import DataDirectory
from dewline.store.database import create_database, open_database
from dewline.store.transaction import Transaction
from dewline.store.warc.reader import WarcReader
from dewline.store.warc.writer import WarcWriter
from dewline.store.writer import CrawlDbWriter


class WriterSession:
    """The single writer of a collection: a crawler, or a command while no crawler runs.

    It takes ownership of `lock_file`, the writer lock.
    """

    def __init__(
        self, data_directory: DataDirectory, settings: Settings, lock_file: IO[bytes]
    ) -> None:
        self.data_directory, self.settings = data_directory, settings
        self.run_state = RunState()
        with ExitStack() as stack:
            stack.enter_context(lock_file)
            if not data_directory.exists():
                create_database(data_directory)
            db = stack.enter_context(closing(open_database(data_directory)))
            self.database = CrawlDbWriter(db)
            self.warc_writer = stack.enter_context(closing(WarcWriter(data_directory, db)))
            self._create_crawl_services()
            self._create_push_services()
            self._create_maintenance_services()
            self._last_seen_time = self.database.get_meta("clock", 0.0)
            self.correct_clock_jump(time.time())
            self.restrictions.apply_settings(time.time())
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the lock. Uncommitted changes are rolled back."""
        self._stack.close()

    def commit(self) -> bool:
        return self.transaction.commit()

    def correct_clock_jump(self, now: float) -> None:
        """If the system clock was set back, shift every due time back by the same amount."""
        if (jump := self._last_seen_time - now) > MINUTE:
            self.frontier.shift_times(-jump)
        self._last_seen_time = now

    def _create_crawl_services(self) -> None:
        settings, database, warc_writer = self.settings, self.database, self.warc_writer
        self.frontier = frontier = Frontier(database, settings)
        self.transaction = Transaction(database, warc_writer, frontier.hosts.save_dirty)
        self.scheduler = RevisitScheduler(self.data_directory, settings, database, frontier)
        self.deduplicator = Deduplicator(database, settings)
        self.discovery = Discovery(database, frontier, settings, self.deduplicator)
        self.ping_handler = PingHandler(database, frontier, self.scheduler, self.discovery)
        capture_parser = CaptureParser(
            WarcReader(self.data_directory, settings, database), settings
        )
        self.ingest = IngestPipeline(
            database,
            warc_writer,
            frontier,
            self.scheduler,
            settings,
            self.deduplicator,
            self.discovery,
            self.ping_handler,
            capture_parser,
        )
        self.reextraction = ReextractionJob(
            database,
            settings,
            capture_parser,
            self.ingest.versions.store_reextraction,
            self.transaction.commit,
        )
        self.restrictions = RestrictionEnforcer(
            database, warc_writer, frontier, self.ingest, settings
        )
        self.sources = SourceManager(
            settings, database, frontier, self.discovery, self.restrictions
        )
        self.controls = CrawlControls(database, frontier, self.restrictions)
        self.directories = DirectorySync(
            self.data_directory, settings, database, frontier, self.ingest
        )
        self.importer = PageImporter(
            database, warc_writer, frontier, self.restrictions, self.ingest
        )

    def _create_push_services(self) -> None:
        settings, database, frontier = self.settings, self.database, self.frontier
        transaction, run_state, handler = self.transaction, self.run_state, self.ping_handler
        self.submissions = SubmissionManager(settings, database, frontier, self.sources)
        self.pings = PingCommands(database, frontier, run_state, handler, self.submissions)
        self.indexnow = IndexNowService(
            database, frontier, transaction, run_state, handler, self.submissions
        )
        self.websub = WebSubSubscriber(
            settings, database, frontier, transaction, handler, self.discovery
        )

    def _create_maintenance_services(self) -> None:
        directory, settings, database = self.data_directory, self.settings, self.database
        frontier, warc_writer = self.frontier, self.warc_writer
        transaction, run_state = self.transaction, self.run_state
        compactor = Compactor(directory, settings, database, warc_writer, transaction, run_state)
        self.maintenance = MaintenanceJob(
            directory, settings, database, warc_writer, transaction, run_state, compactor
        )
        self.repairer = Repairer(database, warc_writer, frontier, self.deduplicator, compactor)
        self.health_monitor = HealthMonitor(directory, settings, database, frontier)
        outbox = Outbox(database, transaction, run_state)
        sender = AlertSender(
            directory, settings, database, frontier, transaction, run_state, outbox
        )
        self.alerts = AlertJob(settings, database.db, run_state, self.health_monitor, sender)
