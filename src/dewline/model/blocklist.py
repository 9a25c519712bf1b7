"""Hosts and URL prefixes that the operator has blocked."""

from collections.abc import Iterable

from dewline.urls.normalize import get_hostname, is_ip_address, parse_user_url, strip_scheme_and_www


def parse_block_target(text: str) -> str:
    """Normalize `text` to `example.org` for a host, or `example.org/private/` for a prefix."""
    host, _, path = strip_scheme_and_www(parse_user_url(text)).partition("/")
    return f"{host}/{path}" if path else host


class Blocklist:
    """A host rule also matches its subdomains and ports; a prefix rule matches http and https.

    A prefix ends at a path boundary: `/note-1` matches `/note-1/a` but not `/note-10`, which
    `/note-1*` does.
    """

    def __init__(self, targets: Iterable[str]) -> None:
        self._targets = set(targets)
        self._prefix_rules = [target for target in self._targets if "/" in target]
        self._prefixes = tuple(rule.removesuffix("*") for rule in self._prefix_rules)

    def __bool__(self) -> bool:
        return bool(self._targets)

    def find_rule(self, url: str) -> str | None:
        """Return the rule that matches `url`, or None."""
        if not self._targets:
            return None
        schemeless_url = strip_scheme_and_www(url)
        if schemeless_url.startswith(self._prefixes):
            for rule in self._prefix_rules:
                if _matches_prefix(schemeless_url, rule):
                    return rule
        host, hostname = schemeless_url.partition("/")[0], get_hostname(url).rstrip(".")
        if is_ip_address(hostname):
            candidates = [host, f"[{hostname}]" if ":" in hostname else hostname]
        else:
            labels = hostname.split(".")
            candidates = [host, *(".".join(labels[start:]) for start in range(len(labels)))]
        return next((hostname for hostname in candidates if hostname in self._targets), None)


def _matches_prefix(schemeless_url: str, rule: str) -> bool:
    prefix = rule.removesuffix("*")
    is_at_boundary = schemeless_url[len(prefix) : len(prefix) + 1] in ("", "/", "?", "&", ";")
    return schemeless_url.startswith(prefix) and (is_at_boundary or not rule[-1].isalnum())
