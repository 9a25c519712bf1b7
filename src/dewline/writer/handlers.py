"""The handler table: which service of the session executes each command."""

from collections.abc import Callable
from typing import Any, cast

from dewline.alerts.rules import add_alert, remove_alert
from dewline.trends.mutes import add_mute, remove_mute
from dewline.writer import commands
from dewline.writer.commands import Command
from dewline.writer.session import WriterSession

# A handler validates its command before it writes, because a failed command is not rolled back.
HANDLERS: dict[type[Command[Any]], Callable[[WriterSession, Any], object]] = {
    commands.AddSources: lambda s, c: s.sources.add_sources(c.requests),
    commands.RemoveSources: lambda s, c: s.sources.remove_sources(c.urls),
    commands.BlockTarget: lambda s, c: s.controls.block_target(c.target),
    commands.UnblockTarget: lambda s, c: s.controls.unblock_target(c.target),
    commands.PauseHost: lambda s, c: s.controls.pause_host(c.url, paused=c.paused),
    commands.RecrawlPrefix: lambda s, c: s.controls.recrawl_prefix(c.prefix),
    commands.ImportTerms: lambda s, c: s.importer.apply_terms(c.terms),
    commands.ImportBatch: lambda s, c: s.importer.import_batch(c.items),
    commands.ApplyRepair: lambda s, c: s.repairer.apply_repair(c.losses),
    commands.AddMute: lambda s, c: add_mute(s.database.db, c.mute),
    commands.RemoveMute: lambda s, c: remove_mute(s.database.db, c.mute),
    commands.AddAlert: lambda s, c: add_alert(s.database, c.rule),
    commands.RemoveAlert: lambda s, c: remove_alert(s.database, c.alert_id),
    commands.HandlePing: lambda s, c: s.pings.handle_ping(c.url, c.title, c.related_urls, c.via),
    commands.HandleSitemapPing: lambda s, c: s.pings.handle_sitemap_ping(c.url),
    commands.RereadRobots: lambda s, c: s.pings.reread_robots(c.url),
    commands.HandleIndexNow: lambda s, c: s.indexnow.handle_notification(
        c.key_location, c.key, c.urls
    ),
    commands.ConfirmSubscription: lambda s, c: s.websub.confirm_subscription(
        c.token, c.mode, c.topic, c.lease_seconds
    ),
    commands.HandleDelivery: lambda s, c: s.websub.handle_delivery(c.token),
    commands.AcceptSubmission: lambda s, c: s.submissions.accept_submission(c.url),
    commands.RejectSubmission: lambda s, c: s.submissions.reject_submission(c.url),
}


def execute_command[Result](session: WriterSession, command: Command[Result]) -> Result:
    """Execute `command` in `session`, without committing."""
    return cast(Result, HANDLERS[type(command)](session, command))
