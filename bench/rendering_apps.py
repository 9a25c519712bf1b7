"""Real client-rendered applications, built from npm, each with the pages that it must yield.

Every page has a marker word, which only its own scripts or data can produce.
"""

import json
import re
import shutil
import subprocess

PACKAGES = (
    "docsify",
    "react",
    "react-dom",
    "react-router",
    "swagger-ui-dist",
    "vite",
    "vue",
    "vue-router",
)
PAGE_COUNT = 8
MARKERS = [f"marker{letter}" for letter in "abcdefghijklmnop"[:PAGE_COUNT]]
TOPICS = ("installing", "routing", "caching", "testing", "logging", "styling", "signing", "scaling")
TEXTS = [
    f"This page is about {topic}, and holds the word {marker}."
    for topic, marker in zip(TOPICS, MARKERS, strict=True)
]
SHELL = '<!doctype html><html lang="en"><meta charset="utf-8"><title>App</title><body>{}</body>'

VUE_APP = """import {createApp, h} from "vue";
import {createRouter, HISTORY, RouterLink, RouterView} from "vue-router";
const pages = Object.values(import.meta.glob("./pages/*.js"));
const routes = pages.map((component, n) => ({path: n ? `/guide/${n}` : "/", component}));
const menu = () => h("nav", routes.map(({path}) => h(RouterLink, {to: path}, () => path)));
createApp({render: () => [menu(), h("main", h(RouterView))]})
  .use(createRouter({history: HISTORY(), routes})).mount("#app");"""
REACT_APP = """import {Suspense, use} from "react";
import {createRoot} from "react-dom/client";
import {BrowserRouter, Link, Route, Routes, useParams} from "react-router";
const requests = {};
function Page() {
  const number = Number(useParams().number ?? 0);
  const page = use(requests[number] ??= fetch(`/data/${number}.json`).then((r) => r.json()));
  return <main><title>{page.title}</title><h1>{page.title}</h1><p>{page.text}</p>
    {page.next && <Link to={page.next}>Next</Link>}</main>;
}
createRoot(document.getElementById("root")).render(<BrowserRouter><Suspense fallback="Loading…">
  <Routes><Route path="/" element={<Page/>}/>
    <Route path="/guide/:number" element={<Page/>}/></Routes>
</Suspense></BrowserRouter>);"""


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)


def build_with_vite(root, name, files):
    write_files(root / "sources" / name, files)
    command = [root / "node_modules/.bin/vite", "build", "--logLevel", "error", "--outDir"]
    subprocess.run([*command, root / "sites" / name], cwd=root / "sources" / name, check=True)


def build_vue(root, name, history):
    page = 'import {{h}} from "vue"; export default {{render: () => h("p", {!r})}}'
    files = {f"pages/{n}.js": page.format(text) for n, text in enumerate(TEXTS)}
    files["main.js"] = VUE_APP.replace("HISTORY", history)
    files["index.html"] = SHELL.format(
        '<div id="app"></div><script type="module" src="/main.js"></script>'
    )
    build_with_vite(root, name, files)


def build_react(root):
    files = {"main.jsx": REACT_APP}
    files["index.html"] = SHELL.format(
        '<div id="root"></div><script type="module" src="/main.jsx"></script>'
    )
    for n, text in enumerate(TEXTS):
        next_path = f"/guide/{n + 1}" if n + 1 < PAGE_COUNT else None
        page = {"title": TOPICS[n].title(), "text": text, "next": next_path}
        files[f"public/data/{n}.json"] = json.dumps(page)
    build_with_vite(root, "react", files)


def build_docsify(root):
    site = root / "sites/docsify"
    names = ["README", *(f"guide/{topic}" for topic in TOPICS[1:])]
    files = {
        f"{name}.md": f"# {topic.title()}\n\n{text}\n\n## Details of {topic}\n\nMore on {topic}."
        for name, topic, text in zip(names, TOPICS, TEXTS, strict=True)
    }
    files["_sidebar.md"] = "- [Home](/)\n" + "".join(
        f"- [{name}](/{name}.md)\n" for name in names[1:]
    )
    files["index.html"] = SHELL.format(
        '<div id="app"></div><script>$docsify = {name: "Manual", loadSidebar: true, subMaxLevel: 2}'
        '</script><script src="docsify.min.js"></script>'
    )
    write_files(site, files)
    shutil.copy(root / "node_modules/docsify/dist/docsify.min.js", site)


def build_swagger_ui(root):
    site = root / "sites/swagger-ui"
    shutil.copytree(root / "node_modules/swagger-ui-dist", site)
    paths = {
        f"/{topic}": {
            "get": {
                "summary": f"Read {topic}",
                "description": text,
                "responses": {"200": {"description": "OK"}},
            }
        }
        for topic, text in zip(TOPICS, TEXTS, strict=True)
    }
    specification = {"openapi": "3.0.0", "info": {"title": "Shop", "version": "1"}, "paths": paths}
    (site / "openapi.json").write_text(json.dumps(specification))
    initializer = site / "swagger-initializer.js"
    initializer.write_text(re.sub(r'url: "[^"]*"', 'url: "/openapi.json"', initializer.read_text()))


def build_apps(root):
    """Build the applications under `root`, once, and return the directory of each."""
    if not (root / "node_modules").exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", root, *PACKAGES], check=True)
    if not (root / "sites/swagger-ui").exists():
        shutil.rmtree(root / "sites", ignore_errors=True)
        build_docsify(root)
        build_vue(root, "vue-history", "createWebHistory")
        build_vue(root, "vue-hash", "createWebHashHistory")
        build_react(root)
        build_swagger_ui(root)
    return sorted((root / "sites").iterdir())
