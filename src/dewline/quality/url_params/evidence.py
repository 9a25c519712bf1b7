"""What the links and text of fetched pages show about one URL parameter."""

import re
from collections import defaultdict

from dewline.model.document import Document
from dewline.quality.tokens import PLACEHOLDER, mask_volatile_tokens, split_words
from dewline.quality.url_params.syntax import UrlParameter, find_parameter, remove_parameters
from dewline.urls.patterns import looks_random

MAX_LINKS = 200
MIN_COUNTER_LENGTH = 4  # digits of a session ID that is a serial number
MAX_CHANGED_NUMBERS = 2

_CONTENT_NAME = r"(?i)[?;](?:id|p|pg|page\w*|start|offset|l|hl|lng|lang\w*|locale|v|ver\w*|q)"


def has_content_name(name: str) -> bool:
    """Return whether a parameter called `name` usually selects content, as `?lang` does."""
    return re.fullmatch(_CONTENT_NAME, name) is not None


def is_propagated_in_links(parameter: UrlParameter, links: list[str]) -> bool:
    """Return whether `links` to different pages carry one generated value of `parameter`."""
    is_random = looks_random(parameter.value)
    is_counter = parameter.value.isdigit() and len(parameter.value) >= MIN_COUNTER_LENGTH
    if not is_random and (not is_counter or has_content_name(parameter.name)):
        return False
    urls_by_value = defaultdict(set)
    for link in links[:MAX_LINKS]:
        linked = find_parameter(link, parameter.name)
        if linked and (is_random or linked.value != parameter.value):
            # Some sites generate a value for each link. In a path, such values are resource IDs.
            is_per_link = is_random and parameter.name[0] != "/" and looks_random(linked.value)
            urls_by_value["" if is_per_link else linked.value].add(linked.remove_from(link))
    return any(len(urls) > 1 for urls in urls_by_value.values())


def has_alternative_values(name: str, links: list[str]) -> bool:
    """Return whether `links` offer one URL with several values of `name`, unlike a session ID."""
    values_by_url = defaultdict(set)
    for link in links[:MAX_LINKS]:
        if parameter := find_parameter(link, name):
            values_by_url[parameter.remove_from(link)].add(parameter.value)
    # Some sites generate a value for every link, even for two links to the same page.
    all_values = [value for values in values_by_url.values() for value in values]
    is_per_link = len(set(all_values)) == len(all_values) and all(map(looks_random, all_values))
    is_one_script = len({url.partition("?")[0] for url in values_by_url}) == 1
    has_choice = any(len(values) > 1 for values in values_by_url.values())
    return has_choice and (is_one_script or not is_per_link)


def issues_new_value(document: Document, parameter: UrlParameter) -> bool:
    """Return whether a link of `document` has another value of `parameter`.

    A server issues a new session ID to a request without one, but never a new commit hash.
    """
    linked = (find_parameter(link.url, parameter.name) for link in document.links[:MAX_LINKS])
    return any(other and other.value != parameter.value for other in linked)


def has_same_anchor(document: Document, url: str, other_url: str) -> bool:
    """Return whether `document` links to both URLs with the same, non-empty, anchor text."""
    anchors = {link.url: link.anchor for link in document.links}
    return bool(anchors.get(url)) and anchors[url] == anchors.get(other_url)


def have_identical_content(
    first: Document, second: Document, url: str, parameter: UrlParameter
) -> bool:
    """Return whether two documents have the same text, and the same links but for `parameter`."""
    first_links, second_links = (
        {remove_parameters(link.url, [parameter.name]) for link in document.links}
        for document in (first, second)
    )
    has_same_links = first_links ^ second_links <= {parameter.remove_from(url)}
    return has_same_links and (first.title, first.text) == (second.title, second.text)


def differ_only_in_session(first: Document, second: Document, session_id: UrlParameter) -> bool:
    """Return whether two documents differ only in a session ID, timestamps and two counters."""
    documents = first, second
    first_words, second_words = (_split_without_value(each, session_id) for each in documents)
    titles = {
        mask_volatile_tokens(document.title.replace(session_id.value, PLACEHOLDER))
        for document in documents
    }
    if len(first_words) != len(second_words) or len(titles) > 1:
        return False
    changes = {(a, b) for a, b in zip(first_words, second_words, strict=True) if a != b}
    return len(changes) <= MAX_CHANGED_NUMBERS and all((a + b).isdecimal() for a, b in changes)


def _split_without_value(document: Document, parameter: UrlParameter) -> list[str]:
    text = f"{document.title}\n{document.text or document.rest}"
    urls = " ".join(link.url for link in document.links[:MAX_LINKS])
    same_length_values = re.findall(
        rf"(?<=[/=])[^/=&;? ]{{{len(parameter.value)}}}(?![^/&;? ])", urls
    )
    for value in {parameter.value, *same_length_values}:
        text = text.replace(value, PLACEHOLDER) if len(value) > 5 else text
    return split_words(mask_volatile_tokens(text))
