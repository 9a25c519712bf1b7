"""The Jinja environment and response helpers.

Templates escape all text; only http(s) URLs become links.
"""

import re
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

import msgspec
from fastapi import Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape
from xxhash import xxh3_64_hexdigest

from dewline import __version__
from dewline.model.units import DAY, HOUR, MINUTE, format_count, format_duration
from dewline.urls.local import is_local_url
from dewline.urls.normalize import strip_scheme_and_www
from dewline.web.context import RequestContext
from dewline.web.notices import Notice
from dewline.web.views import svg

STATIC_DIRECTORY = Path(__file__).parents[1] / "static"

_encode_json = msgspec.json.Encoder().encode
_BACKTICK_SPAN = re.compile("`([^`]+)`")
# XML forbids control characters, and a bidirectional override could disguise a URL.
_UNSAFE_CHARACTERS = dict.fromkeys(
    [
        *(code for code in range(0x20) if chr(code) not in "\t\n\r"),
        *range(0x7F, 0xA0),
        *range(0x202A, 0x202F),
        *range(0x2066, 0x206A),
        *range(0xD800, 0xE000),
        0xFFFE,
        0xFFFF,
    ],
    " ",
)


def build_json_response(value: object) -> Response:
    return Response(_encode_json(value), media_type="application/json")


def render_page(
    context: RequestContext, template: str, /, notice: Notice | None = None, **values: object
) -> Response:
    """Render `template` with `notice`, which defaults to the one that a redirect carries."""
    notice = notice or context.pop_notice()
    form_values = notice.form_values if notice else {}
    html = render_template(context, template, notice=notice, form_values=form_values, **values)
    return HTMLResponse(html, 400 if notice and notice.level == "error" else 200)


def render_template(context: RequestContext, template: str, /, **values: object) -> str:
    state = context.state
    return _environment.get_template(template).render(
        values,
        context=context,
        link=context.build_link,
        brand=state.settings.web.name,
        search_only=state.config.search_only,
        demo=state.config.demo,
    )


def sanitize_value(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return value.translate(_UNSAFE_CHARACTERS)
    return "" if value is None else value


@pass_context
def sanitize_href(template: Context, url: str | None) -> str:
    """Return a safe link for `url`. Browsers block `file:` links, so those use the stored copy."""
    if url and is_local_url(url) and "link" in template and not template.get("search_only"):
        page_url, separator, fragment = url.partition("#")
        return f"{template['link']('/copy', url=page_url)}{separator}{fragment}"
    return url if url and url.startswith(("http://", "https://")) else "#"


def highlight_text(text: str, highlights: Sequence[tuple[int, int]]) -> Markup:
    text, pieces, position = str(sanitize_value(text)), [], 0
    for start, end in highlights:
        pieces.append(f"{escape(text[position:start])}<mark>{escape(text[start:end])}</mark>")
        position = end
    return Markup("".join([*pieces, escape(text[position:])]))


def format_code_spans(message: str | None) -> Markup:
    """Escape `message`, and wrap its backtick-quoted spans in `<code>`."""
    return Markup(_BACKTICK_SPAN.sub(r"<code>\1</code>", str(escape(sanitize_value(message)))))


def format_url(url: str) -> str:
    """Return `url` for display: decoded, without scheme, `www.` or trailing slash."""
    return unquote(strip_scheme_and_www(url) or url).removesuffix("/")


def format_date(timestamp: datetime) -> str:
    return f"{timestamp.day} {timestamp:%b %Y}"


def format_relative_time(timestamp: datetime | None) -> Markup:
    """Return a `<time>` element: relative within a week of now, and otherwise a date."""
    if timestamp is None:
        return Markup()
    age_seconds = time.time() - timestamp.timestamp()
    if abs(age_seconds) < MINUTE:
        label = "just now" if age_seconds >= 0 else f"in {-age_seconds:.0f} s"
    elif abs(age_seconds) < 7 * DAY:
        unit, noun = next(
            pair
            for pair in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"))
            if abs(age_seconds) >= pair[0]
        )
        duration = format_count(round(abs(age_seconds) / unit), noun)
        label = f"{duration} ago" if age_seconds > 0 else f"in {duration}"
    else:
        label = format_date(timestamp)
    exact = f"{timestamp:%Y-%m-%d %H:%M:%S}"
    return Markup(f'<time datetime="{exact}Z" title="{exact} UTC">{label}</time>')


_environment = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=sanitize_value,
)
_environment.filters.update(
    astuple=msgspec.structs.astuple,
    code_spans=format_code_spans,
    format_count=format_count,
    format_date=format_date,
    format_duration=format_duration,
    format_host=lambda url: format_url(url).partition("/")[0],
    format_iso="{:%Y-%m-%dT%H:%M:%SZ}".format,
    format_number="{:,}".format,
    format_time=format_relative_time,
    format_url=format_url,
    highlight=highlight_text,
    safe_href=sanitize_href,
)
_static_content = b"".join(map(Path.read_bytes, sorted(STATIC_DIRECTORY.iterdir())))
_environment.globals.update(
    svg=svg, version=__version__, asset_hash=xxh3_64_hexdigest(_static_content)[:8]
)
