"""Small client-rendered pages, and helpers to crawl them."""

import json

from support import skip_unless

import dewline
from dewline.render.executable import BrowserUnavailableError, find_browser

SHOW_DATA = """fetch(location.pathname.replace(/\\/$/, "/index") + ".json")
    .then((response) => response.json()).then(show)"""
_LIBRARY = """function show(text, links = []) {
    document.title = String(text).split(" ")[0];
    const anchors = (Array.isArray(links) ? links : []).map((href) => `<a href="${href}">link</a>`);
    document.getElementById("app").innerHTML = `<main><p>${text}</p></main><nav>${anchors}</nav>`;
}"""


def require_browser():
    try:
        find_browser(None)
    except BrowserUnavailableError as error:
        skip_unless(False, str(error))


def add_app(site, path, script, body='<div id="app"></div>', **reply):
    """Serve a page that runs `script`, which may call `show(text, links)`."""
    site.add_response("/library.js", _LIBRARY, type="text/javascript", headers={"ETag": '"1"'})
    scripts = f'<script src="/library.js"></script><script>{script}</script>'
    return site.add_response(path, f"<!doctype html><title>App</title>{body}{scripts}", **reply)


def add_json(site, path, value, **reply):
    return site.add_response(path, json.dumps(value), type="application/json", **reply)


def open_test_collection(directory, toml=""):
    (directory / "dewline.toml").write_text(f"delay = 0\nworkers = 1\n{toml}")
    return dewline.open(directory)
