"""robots.txt, as RFC 9309 defines it.

Protego matches paths. Lines and groups are read here, because Protego loses the first group to a
byte-order mark, overlooks a group for `dewline/1.0`, and takes one for `dew` as ours.
"""

import math
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from protego import Protego

from dewline.model.document import Directives
from dewline.model.units import MAX_DURATION
from dewline.politeness.directives import merge_directives, parse_usage
from dewline.urls.normalize import get_path

MAX_BYTES = 512_000
MAX_WILDCARDS = 2_000  # in one group; each may cost a scan of every URL
MAX_USAGE_PATHS = 100

# The spellings that sites really use, without their hyphens and spaces.
_FIELDS = {
    "useragent": "user-agent",
    "allow": "allow",
    **dict.fromkeys(
        ("disallow", "dissallow", "dissalow", "disalow", "diasllow", "disallaw"), "disallow"
    ),
    "crawldelay": "crawl-delay",
    "sitemap": "sitemap",
    "sitemaps": "sitemap",
    "contentsignal": "content-signal",
    "contentusage": "content-usage",
}
# A byte-order mark, even a broken one, may come first, and the colon may be missing.
_LINE = re.compile(
    rb"[\s\x80-\xff]*+((?:user |crawl )?[a-z_-]++)(?:\s*+:|\s)([^#]*)", re.IGNORECASE
)
_PRODUCT = re.compile(r"\*?([a-z_-]+)|(\*)(?!\S)")
_SECONDS = re.compile(r"\+?((?:\d+(?:[.,]\d*)?|\.\d+)(?:e\d+)?)\s*(?:s|secs?|seconds?)?", re.ASCII)
_VERBATIM = re.compile(r"%[0-9A-Fa-f]{2}|([A-Za-z0-9_.~/=-]+)")
_UNICODE_BREAK = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")
_NO_DIRECTIVES = Directives()


class RobotsTxt:
    """The rules of one robots.txt for one user agent. Its methods take normalized URLs."""

    __slots__ = ("_rules", "_usage", "delay", "sitemaps")

    def __init__(self, body: bytes, agent: str) -> None:
        lines = list(_parse_lines(body))
        group = _select_group(agent.lower(), lines)
        self.delay: float | None = max(group.delays, default=None)
        # Unresolved: a relative URL is relative to the robots.txt URL.
        self.sitemaps = list(dict.fromkeys(v for name, v in lines if name == "sitemap" and v))
        rules = _limit_wildcards(group.rules)
        self._rules = _Rules(rules) if any(not allow for allow, _ in rules) else None
        self._usage = [_Usage(values) for values in group.usage.values()]

    def allows(self, url: str) -> bool:
        return self._rules is None or self._rules.allows(url)

    def get_directives(self, url: str) -> Directives:
        """Return the Content-Signal and Content-Usage directives that apply to `url`."""
        merged = _NO_DIRECTIVES
        for usage in self._usage:
            merged = merge_directives(merged, usage.get_directives(url))
        return merged


@dataclass
class _Group:
    rules: list[tuple[bool, str]] = field(default_factory=list)  # allowed?, path pattern
    delays: list[float] = field(default_factory=list)
    usage: dict[str, list[str]] = field(default_factory=dict)  # values, by the line's name


class _Rules:
    """Protego's matcher, behind a prefilter that allows most URLs at a fraction of its cost."""

    __slots__ = ("_needles", "_prefixes", "_protego", "_source")

    def __init__(self, rules: list[tuple[bool, str]]) -> None:
        lines = ["User-agent: *"]
        prefixes, needles = set(), set()
        for allow, pattern in rules:
            if allow:
                # Without the `*`, Protego would allow the directory too.
                lines.append(f"Allow: {pattern}{'*' if pattern.endswith('/index.html') else ''}")
                continue
            lines.append(f"Disallow: {pattern}")
            runs = _VERBATIM.findall(pattern) or [""]
            if "*" in pattern:
                needles.add(max(runs, key=len))
            else:
                prefixes.add(runs[0] if pattern.startswith("/") else "")
        self._source = "\n".join(lines)
        self._protego: Protego | None = None  # slow to build, and many hosts never need it
        # A disallowed path starts with one of the prefixes or contains one of the needles.
        self._prefixes, self._needles = tuple(prefixes), tuple(needles)

    def allows(self, url: str) -> bool:
        url = url.partition("#")[0]  # a `#/` route is not sent to the server
        path = get_path(url)
        if "%" not in path and not path.startswith(self._prefixes):
            for needle in self._needles:
                if needle in path:
                    break
            else:
                return True
        self._protego = self._protego or Protego.parse(self._source)
        return self._protego.can_fetch(url, "*")


class _Usage:
    """Preferences that may each begin with a path. The longest matching path wins."""

    __slots__ = ("_by_path", "_everywhere")

    def __init__(self, values: Iterable[str]) -> None:
        by_path: dict[str, list[str]] = {}
        for value in values:
            path = value.split()[0] if value.startswith("/") else ""
            by_path.setdefault(path, []).append(value.removeprefix(path))
        wildcards = sum(path.count("*") for path in by_path)
        if len(by_path) > MAX_USAGE_PATHS or wildcards > MAX_WILDCARDS:
            by_path = {"": [value for each in by_path.values() for value in each]}
        self._everywhere = parse_usage(by_path.pop("", ()))
        self._by_path = [
            (_Rules([(False, path)]), parse_usage(by_path[path]))
            for path in sorted(by_path, key=len, reverse=True)
        ]

    def get_directives(self, url: str) -> Directives:
        for path, directives in self._by_path:
            if not path.allows(url):
                return directives
        return self._everywhere


def is_html_page(body: bytes) -> bool:
    """Return whether `body` is a web page that was served in place of a robots.txt."""
    is_markup = body.removeprefix(BOM_UTF8).lstrip().startswith(b"<")
    return is_markup and all(name != "user-agent" for name, _ in _parse_lines(body))


def _parse_lines(body: bytes) -> Iterator[tuple[str, str]]:
    lines = body[: MAX_BYTES + 1].splitlines(keepends=True)
    if len(body) >= MAX_BYTES and not lines[-1].endswith((b"\n", b"\r")):
        lines.pop()  # half of an Allow rule would allow too much
    for line in lines:
        if (match := _LINE.match(line)) and (
            name := _FIELDS.get(match[1].translate(None, b"-_ ").lower().decode())
        ):
            # Protego would end the line at any of Unicode's breaks.
            yield name, _UNICODE_BREAK.sub(" ", match[2].decode(errors="replace")).strip()


def _select_group(agent: str, lines: Iterable[tuple[str, str]]) -> _Group:
    """Merge the groups that name `agent`, or if there are none, the groups for `*`."""
    groups: dict[str, _Group] = {}
    # Only a rule ends a group's list of agents. Crawl-delay is not a rule, and applies to
    # the agents just above it.
    rule_agents: set[str] = set()
    adjacent_agents: set[str] = set()
    has_rules, previous = False, ""
    for name, value in lines:
        if name == "user-agent":
            if has_rules:
                rule_agents, has_rules = set(), False
            if previous != "user-agent":
                adjacent_agents = set()
            if (product := _parse_product_token(value)) in (agent, "*"):
                groups.setdefault(product, _Group())
                rule_agents.add(product)
                adjacent_agents.add(product)
        elif name in ("allow", "disallow"):
            has_rules = True
            for product in rule_agents if value else ():
                groups[product].rules.append((name == "allow", value))
        elif name == "sitemap":
            continue
        else:
            has_rules |= name != "crawl-delay"  # the AIPREF draft makes a usage line a rule
            for product in adjacent_agents:
                _add_extension(groups[product], name, value)
        previous = name
    return groups.get(agent) or groups.get("*") or _Group()


def _parse_product_token(value: str) -> str:
    """Return the lower-case product token of a User-agent value: `dewline` for `Dewline/1.0`."""
    match = _PRODUCT.match(value.lower())
    return (match[1] or match[2]) if match else ""


def _add_extension(group: _Group, name: str, value: str) -> None:
    if name != "crawl-delay":
        group.usage.setdefault(name, []).append(value)
    elif match := _SECONDS.fullmatch(value.lower()):
        seconds = float(match[1].replace(",", "."))
        if math.isfinite(seconds):
            group.delays.append(min(seconds, MAX_DURATION))


def _limit_wildcards(rules: list[tuple[bool, str]]) -> list[tuple[bool, str]]:
    """Above MAX_WILDCARDS, replace `rules` with prefix rules that disallow at least as much."""
    rules = list(dict.fromkeys(rules))
    if sum(pattern.count("*") for _, pattern in rules) <= MAX_WILDCARDS:
        return rules
    prefixes = (pattern.partition("*")[0] or "/" for allow, pattern in rules if not allow)
    return [(False, prefix) for prefix in dict.fromkeys(prefixes)]
