"""Backup and export to a directory on the server, with their progress."""

import time
from pathlib import Path

from fastapi import Response
from jinja2.filters import do_filesizeformat

import dewline
from dewline.errors import UsageError
from dewline.model.units import format_count
from dewline.store.data_directory import DataDirectory
from dewline.web.context import OperatorContext, RequestContext
from dewline.web.notices import Notice
from dewline.web.routes.admin.forms import PostedForm, create_admin_router, register_action
from dewline.web.tasks import BackgroundTask
from dewline.web.views.templates import render_page

router = create_admin_router("/backup")


@router.get("")
def show_backup(context: OperatorContext) -> Response:
    path = context.collection.data_directory.path
    default_values = {
        "backup_directory": f"{path}-backup-{time.strftime('%Y%m%d-%H%M%S')}",
        "export_directory": f"{path}-export",
    }
    tasks = list(context.state.task_runner.tasks)
    return render_page(context, "admin/backup.html", tasks=tasks, default_values=default_values)


@register_action(router, "")
def start_backup(context: RequestContext, form: PostedForm) -> Notice:
    source, destination = (
        context.collection.data_directory,
        _parse_directory(form["backup_directory"]),
    )
    expected_size = source.compute_size()

    def run_backup() -> str:
        with dewline.open(source.path) as collection:
            backup = collection.backup(destination)
        return f"{format_count(backup.pages, 'page')}, {do_filesizeformat(backup.size)}"

    def get_progress() -> float:
        return DataDirectory(destination).compute_size() / expected_size

    task = BackgroundTask(f"Backup to {destination}", get_progress)
    context.state.task_runner.start_task(task, run_backup)
    return Notice("The backup has started.")


@register_action(router, "/export")
def start_export(context: RequestContext, form: PostedForm) -> Notice:
    source, destination = (
        context.collection.data_directory,
        _parse_directory(form["export_directory"]),
    )
    page_count = context.collection.status().indexed

    def run_export() -> str:
        with dewline.open(source.path) as collection:
            exported = collection.export_to(destination)
        return f"{format_count(exported.written, 'file')} written, {exported.removed:,} removed"

    def get_progress() -> float:
        return sum(len(names) for _, _, names in destination.walk()) / (page_count + 1)

    task = BackgroundTask(f"Export to {destination}", get_progress)
    context.state.task_runner.start_task(task, run_export)
    return Notice("The export has started.")


def _parse_directory(text: str) -> Path:
    """Require an absolute path: the browser does not show the server's working directory."""
    if not text.startswith(("/", "~/")) or not text.isprintable():
        raise UsageError(f"The directory must be an absolute path, got {text[:200]!r}")
    return Path(text).expanduser()
