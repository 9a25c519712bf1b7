"""Benchmarks crawl pages that contain real URLs, so they run without external network access."""

import os
import sys
import sysconfig
from pathlib import Path

DEWLINE = str(Path(sysconfig.get_path("scripts")) / "dewline")


def enter_network_namespace():
    """Re-execute this script in network and mount namespaces that have only loopback."""
    if not os.environ.get("DEWLINE_ISOLATED"):
        os.environ["DEWLINE_ISOLATED"] = "1"
        unshare = ["unshare", "--net", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        os.execvp("unshare", [*unshare, *shell, *sys.orig_argv])
