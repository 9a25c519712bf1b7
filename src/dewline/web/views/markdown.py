"""Renders a cached page's Markdown, and its diffs, for display."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

from dewline.freshness.changes.diff import DiffRun
from dewline.web.views.templates import sanitize_value

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_COPY_LENGTH = 300_000  # characters
_DIFF_CONTEXT_LENGTH = 240  # characters of unchanged text on each side of an edit


def render_markdown(markdown: str) -> Markup:
    """Render `markdown` with only structure and http(s) links, so it runs and loads nothing."""
    return Markup(_get_renderer().render(str(sanitize_value(markdown[:MAX_COPY_LENGTH]))))


def fold_unchanged_runs(parts: Sequence[DiffRun]) -> list[tuple[str, str]]:
    """Return `(mark, text)` for `parts`, marking the middle of long unchanged runs as `folded`."""
    runs: list[tuple[str, str]] = []
    for index, (mark, text) in enumerate(parts):
        start = text.find(" ", _DIFF_CONTEXT_LENGTH) if index else 0
        end = text.rfind(" ", 0, -_DIFF_CONTEXT_LENGTH) if index < len(parts) - 1 else len(text)
        if mark == "same" and start >= 0 and end - start > _DIFF_CONTEXT_LENGTH:
            runs += [(mark, text[:start]), ("folded", text[start:end]), (mark, text[end:])]
        else:
            runs.append((mark, text))
    return runs


@cache
def _get_renderer() -> MarkdownIt:
    from markdown_it import MarkdownIt

    class WebLinksOnly(MarkdownIt):
        def validateLink(self, url: str) -> bool:  # noqa: N802
            return url.startswith(("http://", "https://"))

    def render_alt_text(_: object, tokens: Any, index: int, *__: object) -> str:
        alt_text = tokens[index].content
        return f'<span class="hint">[Image: {escape(alt_text)}]</span>' if alt_text else ""

    renderer = WebLinksOnly("js-default")
    renderer.add_render_rule("image", render_alt_text)
    return renderer
