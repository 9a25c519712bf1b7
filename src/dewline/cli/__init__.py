"""The command-line interface. Each command parses its arguments, calls `Collection` and prints."""

import os
import sqlite3
import sys

from dewline.cli.app import app
from dewline.cli.output import print_error
from dewline.errors import DewlineError, UsageError


def main() -> None:
    try:
        app(prog_name="dewline")
    except DewlineError as error:
        print_error(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:  # The reader closed the pipe, as `| head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OSError, sqlite3.DatabaseError) as error:
        print_error(f"Error: {_describe_storage_error(error)}")
        sys.exit(1)


def _describe_storage_error(error: OSError | sqlite3.DatabaseError) -> str:
    """Return a one-line message for a file system or SQLite `error`."""
    if "No space left" in str(error) or "disk is full" in str(error):
        return (
            "the disk is full. Free some space and run the command again; nothing stored is lost."
        )
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if "malformed" in str(error) or "not a database" in str(error):
        return f"a database is damaged ({error}). `dewline verify` says which, and what to do."
    return f"the database cannot be used: {error}"
