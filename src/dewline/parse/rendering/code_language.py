"""Finds the language of a code block in the attributes that highlighters write."""

import re
from itertools import islice

from turbohtml import Element

_ATTRIBUTES = ("data-language", "data-lang", "data-code-language", "language")
_PREFIXED_NAME = re.compile(
    r"(?:^|\s)(?:language-|(?:\w+-)?highlight-(?:source-|text-|lang-)|highlight-|src-"
    r"|brush: *|sourceCode +)([\w+#.-]+)"
)
_VALID_NAME = re.compile(r"[\w+#.-]{1,30}", re.ASCII)
_NOT_LANGUAGES = frozenset(
    {"default", "none", "undefined", "null", "fallback", "auto", "wrap", "wrapper", "container"}
)
# Accepted without a prefix, as in `class="hljs python"`.
_COMMON_LANGUAGES = frozenset(
    """
    bash c c++ clojure cpp cs csharp css dart diff dockerfile elixir erlang go haskell html ini java
    javascript js json jsx julia kotlin lisp lua makefile markdown ocaml perl php powershell py
    python ruby rust scala scss sh shell sql swift toml ts tsx typescript xml yaml yml zig zsh
    """.split()  # noqa: SIM905
)
_MAX_WRAPPER_DEPTH = 7  # a table of line numbers adds four levels


def find_code_language(block: Element) -> str:
    """Return the language declared on the `pre` element `block`, its `code` or its wrappers."""
    elements = [*block.select("code")[:1], block]
    for wrapper in islice(block.ancestors, _MAX_WRAPPER_DEPTH):
        if not isinstance(wrapper, Element) or not _holds_only_code(wrapper):
            break
        elements.append(wrapper)
    for element in elements:
        names = [
            *map(element.attr, _ATTRIBUTES),
            *_PREFIXED_NAME.findall(element.attr("class") or ""),
        ]
        for name in filter(None, names):
            if _VALID_NAME.fullmatch(name) and name.lower() not in _NOT_LANGUAGES:
                return name.lower()
    bare_names = " ".join(f"{it.attr('class')} {it.attr('lang')}" for it in elements).lower()
    bare_names = bare_names.replace("lang-", "")  # this prefix is used for human languages too
    return next((name for name in bare_names.split() if name in _COMMON_LANGUAGES), "")


def _holds_only_code(wrapper: Element) -> bool:
    if wrapper.tag in ("body", "article", "main", "section", "li", "dd"):
        return False
    return len(list(islice(wrapper.iter_elements(("pre", "h1", "h2", "h3")), 2))) == 1
