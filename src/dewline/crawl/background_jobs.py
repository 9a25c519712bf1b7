"""The list of jobs that run on the URL server's event loop, between fetch results."""

from dewline.indexer.process import IndexerProcess
from dewline.jobs import BackgroundJob, Job, PeriodicTask
from dewline.writer.session import WriterSession


def create_background_jobs(session: WriterSession, indexer: IndexerProcess) -> list[Job]:
    """Return the jobs in the order in which they run. Intervals are in seconds."""
    return [
        PeriodicTask(lambda _now: indexer.request_cited_urls(), interval=30.0),
        PeriodicTask(session.scheduler.rebalance_sample, interval=60.0),
        PeriodicTask(session.pings.schedule_robots_refetch),
        PeriodicTask(session.indexnow.process_pending),
        PeriodicTask(session.websub.subscribe_due),
        PeriodicTask(session.submissions.admit_pending),
        BackgroundJob(session.reextraction.reextract_pages, interval=1.0),
        # Maintenance comes before alerts, so that its incidents are sent when the crawl ends.
        BackgroundJob(session.maintenance.run_maintenance, interval=5.0),
        BackgroundJob(session.alerts.run_alerts, interval=2.0),
    ]
