"""Converts presentation MathML to TeX, for formulas that do not include their source."""

import re
import unicodedata
from functools import cache

from turbohtml import Element

_SYMBOLS = dict(
    pair.split(":", 1)
    for pair in r"""
    ∑:\sum ∏:\prod ∫:\int ∬:\iint ∮:\oint ∞:\infty ∂:\partial ∇:\nabla ±:\pm ∓:\mp ×:\times ÷:\div
    ⋅:\cdot ·:\cdot ∘:\circ −:- ∗:* ≤:\le ≥:\ge ≠:\ne ≈:\approx ≡:\equiv ∼:\sim ∝:\propto ≪:\ll
    ≫:\gg ∈:\in ∉:\notin ⊂:\subset ⊆:\subseteq ⊃:\supset ⊇:\supseteq ∪:\cup ∩:\cap ∅:\emptyset
    ∀:\forall ∃:\exists ¬:\neg ∧:\land ∨:\lor ⊕:\oplus ⊗:\otimes →:\to ←:\leftarrow ↦:\mapsto
    ⇒:\Rightarrow ⇔:\Leftrightarrow …:\ldots ⋯:\cdots ⋮:\vdots ⋱:\ddots ⟨:\langle ⟩:\rangle
    ⌊:\lfloor ⌋:\rfloor ⌈:\lceil ⌉:\rceil ‖:\| ∣:\mid ′:' ℏ:\hbar ℓ:\ell ϵ:\epsilon ε:\varepsilon
    ϕ:\phi φ:\varphi {:\{ }:\} %:\% &:\& #:\# $:\$ _:\_ \:\backslash
    """.split()  # noqa: SIM905
) | dict.fromkeys("\u2061\u2062\u2063\u2064", "")  # invisible operators
_ACCENTS = {
    **dict.fromkeys("^ˆ\u0302", r"\hat"),
    **dict.fromkeys("~˜\u0303", r"\tilde"),
    **dict.fromkeys("→\u20d7", r"\vec"),
    **dict.fromkeys("¯ˉ", r"\bar"),
    **dict.fromkeys("‾―", r"\overline"),
    "˙": r"\dot",
    "¨": r"\ddot",
    "⏞": r"\overbrace",
}
_FONTS = {
    "bold": r"\mathbf",
    "double-struck": r"\mathbb",
    "script": r"\mathcal",
    "fraktur": r"\mathfrak",
}
_FUNCTION = re.compile(
    r"(?:arc)?(?:sin|cos|tan|cot)h?|sec|csc|log|ln|exp|lim|min|max|sup|inf|det|gcd"
)
_GREEK_LETTER = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_LARGE_OPERATOR = re.compile(r"\\(?:sum|prod|i?int|oint|lim|min|max|sup|inf) ?")
_COMMAND_SPACE = re.compile(r"(\\[a-zA-Z]+) (?![a-zA-Z])")
_ATOM = re.compile(r"[^\\]|\\[a-zA-Z]+ ?(?:\{\w*\})?|[\d.]+")
_IGNORED_TAGS = frozenset({"annotation", "annotation-xml", "mphantom", "none", "mprescripts"})


def convert_mathml(formula: Element) -> str:
    """Return the TeX for the `math` element `formula`."""
    return _COMMAND_SPACE.sub(r"\1", _convert_element(formula)).strip()


def _convert_element(element: Element) -> str:
    tag = element.tag.rpartition(":")[2]
    if tag in ("mi", "mn", "mo", "mtext", "ms"):
        return _convert_token(tag, element)
    if tag in _IGNORED_TAGS:
        return ""
    children = [child for child in element.children if isinstance(child, Element)]
    parts = [_convert_element(child) for child in children]
    match tag, parts:
        case "mfrac", [numerator, denominator]:
            if (element.attr("linethickness") or "").rstrip("ptxem") == "0":
                return f"{{{numerator} \\atop {denominator}}}"
            return rf"\frac{{{numerator}}}{{{denominator}}}"
        case "msqrt", _:
            return rf"\sqrt{{{''.join(parts)}}}"
        case "mroot", [radicand, index]:
            return rf"\sqrt[{index}]{{{radicand}}}"
        case "mover", [base, _] if accent := _ACCENTS.get(children[1].text.strip()):
            return f"{accent}{{{base}}}"
        case "mover" | "munder", [base, script] if not _LARGE_OPERATOR.fullmatch(base):
            return rf"\{tag[1:]}set{{{script}}}{{{base}}}"
        case "msup" | "mover", [base, superscript]:
            return f"{_group_base(base)}^{_group_script(superscript)}"
        case "msub" | "munder", [base, subscript]:
            return f"{_group_base(base)}_{_group_script(subscript)}"
        case "msubsup" | "munderover", [base, subscript, superscript]:
            return f"{_group_base(base)}_{_group_script(subscript)}^{_group_script(superscript)}"
        case "mtable", _:
            return rf"\begin{{matrix}}{r' \\ '.join(parts)}\end{{matrix}}"
        case "mtr" | "mlabeledtr", _:
            return " & ".join(parts)
        case "mfenced", _:
            fences = (element.attr("open", "(") or "", element.attr("close", ")") or "")
            return ",".join(parts).join("".join(map(_convert_symbol, it)) for it in fences)
    return "".join(parts) if children else element.text.strip()


def _convert_token(tag: str, element: Element) -> str:
    text = element.text.strip()
    if _FUNCTION.fullmatch(text):
        return f"\\{text} "
    if tag in ("mtext", "ms"):
        return rf"\text{{{element.text.replace('\xa0', ' ')}}}" if text else " "
    tex = "".join(map(_convert_symbol, text))
    if font := _FONTS.get(element.attr("mathvariant") or ""):
        return f"{font}{{{tex}}}"
    return rf"\mathrm{{{tex}}}" if tag == "mi" and len(text) > 1 else tex


@cache
def _convert_symbol(character: str) -> str:
    tex = _SYMBOLS.get(character, character)
    if tex == character and (greek := _GREEK_LETTER.fullmatch(unicodedata.name(character, ""))):
        name = greek[2].replace("LAMDA", "LAMBDA")
        tex = "\\" + (name.lower() if greek[1] == "SMALL" else name.title())
    return f"{tex} " if tex[:1] == "\\" and tex[-1].isalpha() else tex


def _group_base(tex: str) -> str:
    return tex if _ATOM.fullmatch(tex) or tex.endswith(")") else f"{{{tex}}}"


def _group_script(tex: str) -> str:
    return tex if len(tex) == 1 else f"{{{tex}}}"
