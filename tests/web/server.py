"""Runs `dewline serve` on a free port."""

import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from support import skip_unless, start_dewline

BROWSER_HEADERS = {"Accept": "text/html"}


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    token: str
    visitor: httpx2.Client
    operator: httpx2.Client

    def search_urls(self, query):
        response = self.visitor.get("/api/search", params={"q": query}).json()
        return [result["url"] for result in response["results"]]

    def list_children(self, pid=None):
        """Return the command line of each child of `pid`, by process ID."""
        skip_unless(shutil.which("ps"), "ps is not installed")
        listing = ["ps", "-A", "-ww", "-o", "pid=,ppid=,command="]
        lines = subprocess.run(listing, capture_output=True, text=True).stdout.splitlines()
        rows = (line.split(None, 2) for line in lines)
        return {int(row[0]): row[2] for row in rows if int(row[1]) == (pid or self.process.pid)}

    @property
    def web_pid(self):
        return next(pid for pid, command in self.list_children().items() if "web.worker" in command)


@contextmanager
def run_server(data, *options, command="serve", **popen):
    arguments = command, "--data", data, "--port", 0, *options
    with start_dewline(*arguments, stdout=subprocess.PIPE, **popen) as process, process.stdout:
        url = process.stdout.readline().split()[4].rstrip("/")
        token = Path(data, "token").read_text().strip()
        client = {"base_url": url, "trust_env": False, "timeout": 60}
        with (
            httpx2.Client(**client) as visitor,
            httpx2.Client(**client, headers={"Authorization": f"Bearer {token}"}) as operator,
        ):
            yield Server(process, url, token, visitor, operator)
