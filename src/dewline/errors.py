"""Errors that the user can act on. Their messages are displayed verbatim."""


class DewlineError(Exception):
    """Base class. The message names the cause."""


class UsageError(DewlineError, ValueError):
    """An argument or setting is invalid."""


class BusyError(DewlineError):
    """Another process is writing to the collection."""


class ClusterError(DewlineError):
    """A Ray cluster, or a part of it, cannot be reached or used."""


class UnreadableError(DewlineError):
    """A response body is malformed or exceeds a limit. Only its own URL fails."""
