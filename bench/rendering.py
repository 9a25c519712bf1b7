"""Rendering: speed beside Crawlee, and coverage of real applications. Needs npm and nginx.

    python bench/rendering.py speed [--peer PYTHON] [--pages 200] [--runs 3] [--browser NAME ...]
    python bench/rendering.py apps

`speed` serves a Vue Router application whose HTML is an empty shell. Each route fetches one page
of PostgreSQL's manual as JSON, links to four others, and names an image and a font. Runs alternate
and are judged by the server's log. `--peer` names a Python that has `crawlee[playwright]`.
`apps` crawls builds of docsify, Vue Router, React and Swagger UI, and counts the pages found.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import docweb
import rendering_apps
from isolation import DEWLINE, enter_network_namespace

NPM_ROOT = docweb.CACHE / "rendering"
URL = "http://127.0.1.1:8080/"
MEMORY_SAMPLE_INTERVAL = 2.0
SHELL = """<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Manual</title>
<style>@font-face {font-family: Text; src: url(/assets/text.woff2)} body {font-family: Text}</style>
</head><body><div id="app"></div><script src="/assets/vue.global.prod.js"></script>
<script src="/assets/vue-router.global.prod.js"></script><script src="/assets/app.js"></script>"""
APPLICATION = """const Page = {
  data: () => ({page: null}),
  watch: {$route: {immediate: true, async handler(route) {
    this.page = null;
    this.page = await (await fetch(`/api/${route.params.id || 0}.json`)).json();
    document.title = this.page.title;
  }}},
  template: `<main v-if="page"><img src="/assets/logo.png"><article v-html="page.html"></article>
    <nav><router-link v-for="id in page.links" :to="'/page/' + id">Page {{id}}</router-link></nav>
    </main><p v-else>Loading…</p>`,
};
const routes = [{path: "/", component: Page}, {path: "/page/:id", component: Page}];
const router = VueRouter.createRouter({history: VueRouter.createWebHistory(), routes});
Vue.createApp({template: "<router-view/>"}).use(router).mount("#app");"""
NGINX = """daemon off; master_process off; pid {run}/pid; error_log {run}/errors crit; events {{}}
http {{
  types {{ text/html html; text/javascript js; text/css css; application/json json; }}
  log_format plain '$request_uri'; access_log {run}/log plain;
  server {{
    listen 127.0.1.1:8080; root {site};
    location ~ ^/(page|guide)/[0-9]+$ {{ try_files /index.html =404; }}
    location /assets/ {{ expires 1h; }}
  }}
}}"""


def build_manual_app(site, manual, page_count):
    files = {"index.html": SHELL, "assets/app.js": APPLICATION}
    files |= {f"assets/{name}": "0" * 50_000 for name in ("logo.png", "text.woff2")}
    for index, file in enumerate(sorted(manual.glob("*.html"))[:page_count]):
        markup = file.read_text()
        body = markup.partition("<hr />")[2].partition('<div class="navfooter">')[0]
        page = {
            "title": re.findall(r"<title>(.*?)</title>", markup, re.DOTALL)[0],
            "html": re.sub(r"</?a\b[^>]*>", "", body),
            "links": [(index * 4 + offset) % page_count for offset in range(1, 5)],
        }
        files[f"api/{index}.json"] = json.dumps(page)
    rendering_apps.write_files(site, files)
    for name in ("vue", "vue-router"):
        shutil.copy(NPM_ROOT / f"node_modules/{name}/dist/{name}.global.prod.js", site / "assets")


@contextmanager
def serve_site(site):
    """Serve `site`, and yield a scratch directory that holds the access log as `log`."""
    with tempfile.TemporaryDirectory() as name:
        run = Path(name)
        (run / "nginx.conf").write_text(NGINX.format(run=run, site=site))
        with subprocess.Popen(["nginx", "-c", run / "nginx.conf"]) as nginx:
            try:
                docweb.wait_for_port("127.0.1.1", 8080)
                yield run
            finally:
                nginx.terminate()


def measure_memory():
    """Return the proportional set size, in MB, of the other processes in this network namespace."""
    namespace, kilobytes = Path("/proc/self/ns/net").readlink(), 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if int(process.name) != os.getpid() and (process / "ns/net").readlink() == namespace:
                kilobytes += int(
                    re.findall(r"Pss: +(\d+)", (process / "smaps_rollup").read_text())[0]
                )
    return kilobytes // 1000


def measure_crawl(command, run):
    started_at, peak_memory = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(MEMORY_SAMPLE_INTERVAL)
            seconds = time.monotonic() - started_at
            peak_memory = max(peak_memory, measure_memory())
    assert process.returncode == 0, f"{command} failed"
    paths = (run / "log").read_text().split()
    page_count = len({path for path in paths if path.startswith("/api/")})
    return {
        "pages": page_count,
        "pages_per_s": round(page_count / seconds, 2),
        "requests_per_page": round(len(paths) / page_count, 2),
        "peak_mb": peak_memory,
    }


def export_pages(data_directory):
    output = subprocess.check_output([DEWLINE, "export", "--data", data_directory], text=True)
    return [json.loads(line) for line in output.splitlines()]


def compare_speed(args, manual):
    runs = {name: [] for name in [*(["crawlee"] if args.peer else []), *args.browser]}
    with tempfile.TemporaryDirectory() as site:
        build_manual_app(Path(site), manual, args.pages)
        for name in list(runs) * args.runs:
            with serve_site(site) as run:
                if name == "crawlee":
                    script = Path(__file__).with_name("crawlee_peer.py")
                    runs[name].append(measure_crawl([args.peer, script, URL, run / "out"], run))
                    continue
                rendering_apps.write_files(run, {"data/dewline.toml": f'browser = "{name}"'})
                result = measure_crawl(
                    [DEWLINE, "crawl", URL, "--delay", "0", "--data", run / "data"], run
                )
                runs[name].append(result | {"indexed": len(export_pages(run / "data"))})
    medians = {
        name: {key: statistics.median(result[key] for result in results) for key in results[0]}
        for name, results in runs.items()
    }
    for name, median in medians.items():
        if args.peer:
            median["ratio"] = round(median["pages_per_s"] / medians["crawlee"]["pages_per_s"], 2)
        print(f"{name:24}", json.dumps(median))


def check_apps(sites):
    missing_count = 0
    for site in sites:
        with serve_site(site) as run:
            subprocess.run(
                [DEWLINE, "crawl", URL, "--delay", "0", "--data", run / "data"],
                capture_output=True,
                check=False,
            )
            pages, request_count = (
                export_pages(run / "data"),
                len((run / "log").read_text().split()),
            )
        text = " ".join(page["text"] for page in pages)
        found_count = sum(marker in text for marker in rendering_apps.MARKERS)
        missing_count += rendering_apps.PAGE_COUNT - found_count
        print(
            f"{site.name:12} {found_count} of {rendering_apps.PAGE_COUNT} texts found, "
            f"in {len(pages)} pages, with {request_count} requests",
            flush=True,
        )
    return bool(missing_count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["speed", "apps"])
    parser.add_argument("--peer")
    parser.add_argument("--pages", type=int, default=200)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--browser", nargs="+", default=["chromium-headless-shell", "chromium"])
    args = parser.parse_args()
    sites, manual = rendering_apps.build_apps(NPM_ROOT), docweb.unpack_site(docweb.SITES[1])
    enter_network_namespace()
    return check_apps(sites) if args.case == "apps" else compare_speed(args, manual)


if __name__ == "__main__":
    sys.exit(main())
