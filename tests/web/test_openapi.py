"""The OpenAPI document keeps every released promise, and the routes conform to it."""

import json
import subprocess
import sys
from pathlib import Path

from web.server import run_server

RELEASED_DOCUMENT = Path(__file__).parents[1] / "formats" / "openapi-0.1.0.json"
PROSE_KEYS = ("description", "summary", "title", "version")


def find_losses(released, current, path=""):
    """Yield the path of each value in `released` that `current` lacks. Additions are allowed."""
    if isinstance(released, dict) and isinstance(current, dict):
        if "anyOf" in current and "anyOf" not in released:  # A type was widened.
            released = {"anyOf": [released]}
        for key, value in released.items():
            if not (key in PROSE_KEYS and isinstance(value, str)):
                yield from find_losses(value, current.get(key), f"{path}/{key}")
    elif isinstance(released, list) and isinstance(current, list):
        for index, item in enumerate(released):
            if all(any(find_losses(item, candidate)) for candidate in current):
                yield f"{path}/{index}"
    elif released != current:
        yield path or "/"


def test_document_loses_nothing_of_the_release(server):
    released = json.loads(RELEASED_DOCUMENT.read_text())
    assert list(find_losses(released, server.visitor.get("/openapi.json").json())) == []


def test_schemathesis_finds_no_server_error_or_schema_violation(sample_collection, tmp_path):
    sample_collection.collection.backup(copy := tmp_path / "copy")  # Pings write to it.
    with run_server(copy, "--no-crawl") as server:
        checks = "not_a_server_error,response_schema_conformance"
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {server.token}", "--checks", checks]
        command += ["--phases", "fuzzing", "--max-examples", "12", "--generation-deterministic"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert process.returncode == 0, process.stdout + process.stderr
    assert " passed" in process.stdout
