"""Learns which URL parameters are session IDs, and which have had no effect on content."""

from collections.abc import Iterator, Mapping
from enum import IntEnum

from msgspec import Struct, field

from dewline.model.settings import Site
from dewline.model.units import DAY
from dewline.quality.url_params.evidence import has_content_name
from dewline.quality.url_params.syntax import UrlParameter, parse_parameters
from dewline.urls.patterns import get_url_pattern, looks_random

# Pairs of pages with equal content that confirm a rule.
MIN_SESSION_ID_MATCHES = 3
MIN_MATCHES = 10
MIN_CONTENT_PARAMETER_MATCHES = 30  # the first pages of a site are often left untranslated
MIN_DISTINCT_PAGES = 3
MIN_CONTEXTS_TO_GENERALIZE = 6
MIN_VALUES_TO_GENERALIZE = 6
MAX_SAMPLE_PAGES = 6
MAX_STORED_VALUES = 16
MAX_UNCONFIRMED_PAGES = 30
# The counts of skipped variants at which one is fetched as a test.
_SAMPLE_POINTS = (4, 8, 16, 32, 64)
_SESSION_ID_SAMPLE_POINTS = (16, 128, 1024, 4096)


class RewriteStrategy(IntEnum):
    """How to rewrite a URL so that a parameter's value no longer varies. Tried in this order."""

    DROP = 0
    DROP_WITH_LABEL = 1  # /s/4f2a91/about becomes /about
    PIN = 2  # the site requires a value, so always send the same one


class ParameterRule(Struct):
    """The evidence about one parameter on one host. `name=` gives each field's stored name."""

    strategy: RewriteStrategy = field(default=RewriteStrategy.DROP, name="way")
    pinned_value: str = field(default="", name="pin")
    is_session_id: bool = field(default=False, name="volatile")
    is_selector: bool = field(default=False, name="chosen")  # shown not to be a session ID
    is_refuted: bool = field(default=False, name="refuted")
    match_count: int = field(default=0, name="agreed")
    matched_hashes: list[int] = field(default_factory=list, name="pages")
    values_by_context: dict[str, list[str]] = field(default_factory=dict, name="tried")
    sample_page_ids: list[int] = field(default_factory=list, name="witnesses")
    fetch_count: int = field(default=0, name="seen")
    skip_count: int = field(default=0, name="spared")
    tested_at: float = field(default=0.0, name="tested")

    @property
    def description(self) -> str:
        return f"made no difference in any of {self.match_count} comparisons"

    @property
    def has_many_values(self) -> bool:
        """Whether more values have had no effect than a site would offer as editions."""
        value_count = len(set().union(*self.values_by_context.values()))
        return value_count >= MAX_STORED_VALUES and len(self.matched_hashes) >= MIN_DISTINCT_PAGES

    def is_confirmed(self, name: str) -> bool:
        if self.is_refuted:
            return False
        if self.is_session_id and len(self.matched_hashes) >= 2:
            return self.match_count >= MIN_SESSION_ID_MATCHES
        threshold = MIN_CONTENT_PARAMETER_MATCHES if has_content_name(name) else MIN_MATCHES
        has_distinct_pages = len(self.matched_hashes) >= MIN_DISTINCT_PAGES
        return self.match_count >= threshold * (1 if has_distinct_pages else 2)

    def is_learning(self) -> bool:
        """Return whether the next few responses may still confirm or extend this rule."""
        limit = MAX_UNCONFIRMED_PAGES + 2 * self.match_count
        return not self.is_refuted and self.fetch_count < limit

    def covers(self, url: str, parameter: UrlParameter) -> bool:
        """Return whether the evidence extends to this `url` and value.

        `?lang=en` may have no effect where `?lang=de` has, and `?id=` may matter on one script.
        """
        if not self.is_confirmed(parameter.name):
            return False
        context, contexts = self._get_context(url, parameter), self.values_by_context
        names = context.partition(" ")[0]
        similar_count = sum(
            self.is_session_id or key.partition(" ")[0] == names for key in contexts
        )
        values = set(contexts.get(context, ()))
        if similar_count >= MIN_CONTEXTS_TO_GENERALIZE:
            values = values.union(*contexts.values())
        if parameter.value in values:
            return True
        if self.is_session_id:
            is_random = looks_random(parameter.value)
            return sum(is_random or len(value) == len(parameter.value) for value in values) > 1
        return len(values) >= MIN_VALUES_TO_GENERALIZE

    def record_match(self, url: str, parameter: UrlParameter, content_hash: int) -> None:
        self.match_count += 1
        self.matched_hashes = _append_unique(self.matched_hashes, content_hash)
        context, contexts = self._get_context(url, parameter), self.values_by_context
        if context in contexts or len(contexts) < MAX_STORED_VALUES:
            contexts[context] = _append_unique(contexts.get(context, []), parameter.value)

    def add_sample_page(self, page_id: int) -> None:
        """Keep the variant `page_id` scheduled, so that the rule goes on being tested."""
        other_ids = [other_id for other_id in self.sample_page_ids if other_id != page_id]
        self.sample_page_ids = [*other_ids[1 - MAX_SAMPLE_PAGES :], page_id]

    def should_sample(self, now: float) -> bool:
        """Count a skipped variant, and return whether to fetch it as a test.

        Samples become rarer with the count, but there is at least one per day.
        """
        self.skip_count += 1
        points = _SESSION_ID_SAMPLE_POINTS if self.is_session_id else _SAMPLE_POINTS
        is_due = self.skip_count in points or self.skip_count % points[-1] == 0
        if is_due or now - self.tested_at > DAY:
            self.tested_at = now
            return True
        return False

    def rewrite_url(self, url: str, parameter: UrlParameter) -> str:
        if self.strategy is RewriteStrategy.PIN:
            value_start = parameter.end - len(parameter.value)
            return url[:value_start] + self.pinned_value + url[parameter.end :]
        has_label = url.count("/", 0, parameter.start) > 2
        if self.strategy is RewriteStrategy.DROP_WITH_LABEL and has_label:
            parameter = parameter._replace(start=url.rindex("/", 0, parameter.start))
        return parameter.remove_from(url)

    def try_next_strategy(self, parameter: UrlParameter, *, may_pin: bool) -> bool:
        """Switch to the next strategy after a rewritten URL failed. Return False if none is left.

        `may_pin` tells whether the server has been seen to issue values by itself.
        """
        if self.strategy is RewriteStrategy.PIN or self.match_count:
            return False
        has_label = parameter.name[0] == "/" and parameter.name.count("/") > 1
        if self.strategy is RewriteStrategy.DROP and has_label:
            self.strategy = RewriteStrategy.DROP_WITH_LABEL
        elif may_pin:
            self.strategy, self.pinned_value = RewriteStrategy.PIN, parameter.value
        else:
            return False
        return True

    def _get_context(self, url: str, parameter: UrlParameter) -> str:
        """Return the other query names of `url` and, except for a session ID, its path pattern."""
        query_names = {other.name for other in parse_parameters(url) if other.name[0] == "?"}
        names = "&".join(sorted(query_names - {parameter.name}))
        return names if self.is_session_id else f"{names} {get_url_pattern(url)}"


def canonicalize_url(
    url: str, rules: Mapping[str, ParameterRule], site: Site
) -> tuple[str, list[str]]:
    """Return `url` without its ignorable parameters, and the names of the rules that applied."""
    rule_names = []
    parameters = {*parse_parameters(url), *_find_wordlike_session_ids(url, rules)}
    for parameter in sorted(parameters, key=lambda parameter: -parameter.start):
        rule = rules.get(parameter.name)
        if parameter.label in site.drop_parameters:
            url = parameter.remove_from(url)
        elif rule and parameter.label not in site.keep_parameters and rule.covers(url, parameter):
            canonical_url = rule.rewrite_url(url, parameter)
            rule_names += [parameter.name] if canonical_url != url else []
            url = canonical_url
            if rule.strategy is RewriteStrategy.DROP_WITH_LABEL:
                break  # the offsets of the preceding parameters are now invalid
    return url, rule_names


def select_session_rules(rules: Mapping[str, ParameterRule]) -> dict[str, ParameterRule]:
    """Return the confirmed session IDs among `rules`."""
    return {
        name: rule for name, rule in rules.items() if rule.is_session_id and rule.is_confirmed(name)
    }


def describe_variant(
    canonical_url: str, rules: Mapping[str, ParameterRule], rule_names: list[str]
) -> str:
    evidence = "; ".join(f"{name} {rules[name].description}" for name in rule_names)
    return f"{canonical_url}: {evidence or 'the parameter is in drop_parameters'}"


def _find_wordlike_session_ids(
    url: str, rules: Mapping[str, ParameterRule]
) -> Iterator[UrlParameter]:
    """Find session IDs in the path that happen to look like words, by their position and length."""
    path_start = url.index("/", 8)
    for name, rule in rules.items():
        if rule.is_session_id and name.count("/") > 1 and url.startswith(name[:-1], path_start):
            start = path_start + len(name) - 1
            value, separator, _ = url[start:].partition("/")
            lengths = {len(known) for values in rule.values_by_context.values() for known in values}
            if separator and lengths == {len(value)}:
                yield UrlParameter(name, value, start - 1, start + len(value))


def _append_unique[T](values: list[T], value: T) -> list[T]:
    return list(dict.fromkeys([*values, value]))[:MAX_STORED_VALUES]
