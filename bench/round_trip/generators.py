"""Builds the source pages with each site generator. Every function returns the HTML directory."""

import os
import socket
import subprocess
import textwrap
import time
from dataclasses import replace
from pathlib import Path
from urllib.request import urlopen


def run_command(directory, *command, stdin=None):
    result = subprocess.run(command, cwd=directory, input=stdin, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def format_fence(language, code, options=""):
    return f"```{language}{options}\n{code}\n```"


def format_markdown_pages(pages, path, *, numbered, tabs, admonition, math=("${}$", "$$\n{}\n$$")):
    """Return files by `path` template. The other arguments format a dialect's extensions."""
    files = {}
    for name, topics in pages.items():
        blocks = [f"# Manual {name}"]
        for topic in topics:
            language, code = topic.code_blocks[0]
            header, *rows = (f"| {' | '.join(row)} |" for row in topic.rows)
            code_by_variant = {
                "plain": format_fence(language, code),
                "numbered": numbered(language, code),
                "tabs": tabs(topic.code_blocks),
                "admonition": admonition(f"Take care here.\n\n{format_fence(language, code)}"),
            }
            blocks += [
                f"{'#' * topic.level} {topic.heading}",
                f"{topic.prose} It holds that {math[0].format(topic.inline_formula)} here.",
                code_by_variant[topic.variant],
                "\n".join([header, "|---|---|---|", *rows]),
                math[1].format(topic.display_formula),
            ]
        files[path.format(name)] = "\n\n".join(blocks) + "\n"
    return files


def format_index(pages, link="{}.md"):
    return "# Manual\n\n" + "".join(f"- [{name}]({link.format(name)})\n" for name in pages)


def format_fences(code_blocks):
    return "\n\n".join(format_fence(*block) for block in code_blocks)


def format_alert(body):
    return "> [!WARNING]\n" + textwrap.indent(body, "> ", lambda _: True)


def build_mkdocs(directory, pages):
    files = format_markdown_pages(
        pages,
        "docs/{}.md",
        numbered=lambda language, code: format_fence(language, code, ' linenums="1"'),
        tabs=lambda blocks: "\n\n".join(
            f'=== "{it[0]}"\n\n{textwrap.indent(format_fence(*it), "    ")}' for it in blocks
        ),
        admonition=lambda body: f"!!! warning\n\n{textwrap.indent(body, '    ')}",
    )
    # Without pygments_lang_class, which Material's guide recommends, the HTML names no language.
    files["mkdocs.yml"] = """
site_name: Manual
theme: {name: material, font: false, features: [content.code.copy]}
markdown_extensions:
  - admonition
  - toc: {permalink: true}
  - pymdownx.highlight: {pygments_lang_class: true, anchor_linenums: true, line_spans: __span}
  - pymdownx.superfences
  - pymdownx.tabbed: {alternate_style: true}
  - pymdownx.arithmatex: {generic: true}
"""
    write_files(directory, files | {"docs/index.md": format_index(pages)})
    run_command(directory, "mkdocs", "build", "-q")
    return directory / "site"


def build_sphinx(directory, pages):
    files = format_markdown_pages(
        pages,
        "{}.md",
        numbered=lambda language, code: f"```{{code-block}} {language}\n:linenos:\n\n{code}\n```",
        tabs=lambda blocks: (
            "::::{tab-set}\n"
            + "".join(f":::{{tab-item}} {it[0]}\n{format_fence(*it)}\n:::\n" for it in blocks)
            + "::::"
        ),
        admonition=lambda body: f":::{{warning}}\n{body}\n:::",
    )
    files["index.md"] = "# Manual\n\n```{toctree}\n" + "\n".join(pages) + "\n```\n"
    files["conf.py"] = (
        "extensions = ['myst_parser', 'sphinx_design']\n"
        "myst_enable_extensions = ['colon_fence', 'dollarmath']\n"
    )
    write_files(directory, files)
    run_command(directory, "sphinx-build", "-q", ".", "site")
    return directory / "site"


def build_docusaurus(directory, pages):
    files = format_markdown_pages(
        pages,
        "docs/{}.md",
        numbered=lambda language, code: format_fence(language, code, " showLineNumbers"),
        tabs=lambda blocks: (
            "<Tabs>\n"
            + "".join(
                f'<TabItem value="t{index}" label="{it[0]}">\n\n{format_fence(*it)}\n\n</TabItem>\n'
                for index, it in enumerate(blocks)
            )
            + "</Tabs>"
        ),
        admonition=lambda body: f":::warning\n\n{body}\n\n:::",
    )
    imports = "import Tabs from '@theme/Tabs';\nimport TabItem from '@theme/TabItem';\n\n"
    files = {name: imports + text for name, text in files.items()}
    files["docs/index.md"] = format_index(pages)
    files["package.json"] = "{}"
    files["docusaurus.config.mjs"] = """
import math from 'remark-math';
import katex from 'rehype-katex';
const docs = {routeBasePath: '/', remarkPlugins: [math], rehypePlugins: [katex]};
export default {title: 'Manual', url: 'http://localhost', baseUrl: '/', trailingSlash: true,
  presets: [['classic', {docs, blog: false, sitemap: false}]]};
"""
    write_files(directory, files)
    link_node_modules(directory)
    run_command(directory, "node_modules/.bin/docusaurus", "build", "--no-minify")
    return directory / "build"


def build_vitepress(directory, pages):
    files = format_markdown_pages(
        pages,
        "docs/{}.md",
        numbered=lambda language, code: format_fence(language, code, ":line-numbers"),
        tabs=lambda blocks: f"::: code-group\n\n{format_fences(blocks)}\n\n:::",
        admonition=lambda body: f"::: warning\n{body}\n:::",
    )
    files["docs/index.md"] = format_index(pages)
    files["docs/.vitepress/config.mjs"] = "export default {markdown: {math: true}}"
    write_files(directory, files)
    link_node_modules(directory)
    run_command(directory, "node_modules/.bin/vitepress", "build", "docs")
    return directory / "docs/.vitepress/dist"


def link_node_modules(directory):
    (directory / "node_modules").symlink_to(Path(os.environ["NODE_MODULES"]).resolve())


def build_hugo(directory, pages):
    files = format_markdown_pages(
        pages,
        "content/{}.md",
        numbered=lambda language, code: format_fence(language, code, " {linenos=table}"),
        tabs=lambda blocks: "\n\n".join(format_fence(*it, " {linenos=inline}") for it in blocks),
        admonition=format_alert,
        math=(r"\({}\)", "$$\n{}\n$$"),
    )
    files["hugo.toml"] = r"""
[markup.goldmark.extensions.passthrough]
enable = true
delimiters = {block = [['$$', '$$']], inline = [['\(', '\)']]}
"""
    head = '<!doctype html><title>Manual</title><meta property="og:type" content="article">'
    menu = "<nav>{{range site.RegularPages}}<a href={{.RelPermalink}}>{{.Path}}</a>{{end}}</nav>"
    files["layouts/home.html"] = f"{head}{menu}<p>Welcome to the manual."
    files["layouts/single.html"] = f"{head}{menu}<article>{{{{.Content}}}}</article>"
    files["layouts/_markup/render-passthrough.html"] = (
        '{{transform.ToMath .Inner (dict "output" "htmlAndMathml"'
        ' "displayMode" (eq .Type "block"))}}'
    )
    write_files(directory, files)
    run_command(directory, "hugo", "--quiet")
    return directory / "public"


def build_mdbook(directory, pages):
    def escape_formulas(topic):  # mdBook parses formulas as Markdown
        names = ("inline_formula", "display_formula")
        return replace(topic, **{it: getattr(topic, it).replace("_", r"\_") for it in names})

    files = format_markdown_pages(
        {name: list(map(escape_formulas, topics)) for name, topics in pages.items()},
        "src/{}.md",
        numbered=format_fence,
        tabs=format_fences,
        admonition=format_alert,
        math=(r"\\( {} \\)", r"\\[ {} \\]"),
    )
    files["src/index.md"] = format_index(pages)
    files["src/SUMMARY.md"] = format_index(["index", *pages])
    files["book.toml"] = "[output.html]\nmathjax-support = true\nprint.enable = false\n"
    write_files(directory, files)
    run_command(directory, "mdbook", "build")
    return directory / "book"


def format_wikitext(topics):
    blocks = []
    for topic in topics:
        options = " line" if topic.variant == "numbered" else ""
        header, *rows = topic.rows
        blocks += [
            f"{'=' * topic.level} {topic.heading} {'=' * topic.level}",
            f"{topic.prose} It holds that <math>{topic.inline_formula}</math> here.",
            *(
                f'<syntaxhighlight lang="{language}"{options}>\n{code}\n</syntaxhighlight>'
                for language, code in topic.code_blocks
            ),
            f'{{| class="wikitable"\n! {" !! ".join(header)}\n'
            + "".join(f"|-\n| {' || '.join(row)}\n" for row in rows)
            + "|}",
            f'<math display="block">{topic.display_formula}</math>',
        ]
    return "\n\n".join(blocks)


def build_mediawiki(directory, pages):
    """Install a wiki on SQLite, and save the pages that PHP's web server returns."""
    root = Path(os.environ["MEDIAWIKI"])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    run_command(
        directory,
        *("php", root / "maintenance/install.php", "--dbtype=sqlite", f"--dbpath={directory}"),
        *(f"--confpath={directory}", f"--server=http://{host}", "--scriptpath=", "--skins=Vector"),
        *("--extensions=Math,SyntaxHighlight_GeSHi", "--pass=round-trip-only", "Manual", "Admin"),
    )
    settings = directory / "LocalSettings.php"
    settings.write_text(  # the other math modes call a remote rendering service
        settings.read_text() + "\n$wgMathValidModes = ['source'];"
        "$wgDefaultUserOptions['math'] = 'source'; $wgMathDisableTexFilter = 'always';"
    )
    for name, topics in pages.items():
        command = ("php", root / "maintenance/edit.php", f"--conf={settings}", name)
        run_command(directory, *command, stdin=format_wikitext(topics))
    files = {"index.html": "".join(f'<p><a href="{name}.html">{name}</a>' for name in pages)}
    environment = os.environ | {"MW_CONFIG_FILE": str(settings)}
    command = ["php", "-q", "-S", host, "-t", root]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            time.sleep(3)
            for name in pages:
                with urlopen(f"http://{host}/index.php?title={name.title()}") as response:
                    files[f"{name}.html"] = response.read().decode()
        finally:
            server.terminate()
    write_files(directory / "site", files)
    return directory / "site"


GENERATORS = {
    "mkdocs": build_mkdocs,
    "sphinx": build_sphinx,
    "docusaurus": build_docusaurus,
    "vitepress": build_vitepress,
    "hugo": build_hugo,
    "mdbook": build_mdbook,
    "mediawiki": build_mediawiki,
}
