"""The root command, which imports only the subcommand that is run."""

import pkgutil
from typing import cast

import click

from dewline import __version__

# In the order of `dewline --help`. Each value is `module:function` within this package.
COMMANDS = {
    "crawl": "crawl:run_crawl",
    "serve": "serve:serve_collection",
    "demo": "serve:run_demo",
    "sources": "sources:sources",
    "import": "crawl:import_files",
    "search": "search:search_pages",
    "context": "search:show_context",
    "trends": "trends:show_chart",
    "citations": "search:list_citations",
    "changes": "export:list_changes",
    "read": "export:read_page",
    "export": "export:export_pages",
    "mcp": "serve:serve_mcp",
    "explain": "crawl:explain_url",
    "status": "crawl:show_status",
    "report": "report:show_report",
    "block": "crawl:block_target",
    "unblock": "crawl:unblock_target",
    "mute": "trends:add_mute",
    "unmute": "trends:remove_mute",
    "alerts": "alerts:alerts",
    "backup": "export:create_backup",
    "verify": "export:verify_collection",
    "rebuild": "crawl:rebuild_index",
    "doctor": "alerts:run_doctor",
    "verify-bot": "alerts:verify_bot",
}


class CommandGroup(click.Group):
    """Lists its commands in order of definition, and does not truncate their summary lines."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        summaries = [
            (name, (command.help or "").partition("\n")[0])
            for name in self.list_commands(ctx)
            if (command := self.get_command(ctx, name))
        ]
        with formatter.section("Commands"):
            formatter.write_dl(summaries)


class _LazyGroup(CommandGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise click.NoSuchCommand(cmd_name, possibilities=COMMANDS, ctx=ctx)
        return cast(click.Command, pkgutil.resolve_name(f"dewline.cli.{COMMANDS[cmd_name]}"))


@click.group(
    cls=_LazyGroup,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "show_default": True,
    },
)
@click.version_option(__version__, message="dewline %(version)s", help="Print the version.")
def app() -> None:
    """A polite, always-fresh web crawler and search engine.

    \b
      dewline crawl example.org/docs/
      dewline search "getting started"
      dewline serve
    """
