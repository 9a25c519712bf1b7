"""The known source of the round trip: pages of headings, code, tables and formulas."""

import random
from dataclasses import dataclass

HEADINGS = (
    *("Search index", "Login and logout", "Comments", "Navigation menu", "Share a project"),
    *("Related work", "Cookie consent", "Tags", "Print settings", "Sidebar layout", "Next steps"),
    *("C++ and C# bindings", "The max_retries option", "Größe & Maße", "Why 2 < 3?", "配置文件"),
)
CODE_BLOCKS = (
    ("python", 'def area(r):\n    """Return πr²."""\n\n    return 3.14 * r**2  # <approximate>'),
    ("python", "1 + 1\n2 * 3\n3 - 4"),
    ("bash", 'for f in *.txt; do\n  echo "$f" | tr a-z A-Z > "${f%.txt}.out"\ndone'),
    ("json", '{\n  "name": "a_b",\n  "sizes": [1, 2, 3]\n}'),
    ("toml", '[server]\nport = 8080\nhosts = ["a", "b"]'),
    ("cpp", "template <typename T>\nT max(T a, T b) { return a > b ? a : b; }"),
    ("html", '<p class="x">Fish &amp; chips</p>\n<!-- note -->'),
    ("sql", "SELECT *\nFROM pages\nWHERE id <> 7;"),
    ("yaml", "steps:\n  - run: make\n  - run: make test"),
    ("rust", 'fn main() {\n    let v: Vec<u8> = vec![1];\n    println!("{v:?}");\n}'),
)
CELLS = (
    "login",
    "share",
    "max_size",
    "2 < 3",
    "a & b",
    "50%",
    "naïve",
    "1,024",
    "yes",
    "-1",
    "日本",
)
FORMULAS = (
    *(r"E = mc^2", r"\frac{a + b}{2}", r"\sqrt{x^2 + y^2}", r"x_i + \alpha_j", r"2^{16} - 1"),
    *(r"\sum_{k=1}^n k^2", r"\int_0^1 f(x) dx", r"e^{i\pi} + 1 = 0", r"a \times b \ne c"),
    r"\lim_{n \to \infty} a_n",
)
SENTENCE = "the valve opens when soil is dry and closes after rain so each bed gets enough water"
WORDS = SENTENCE.split()


@dataclass
class Topic:
    """One section of a page. `variant` selects line numbers, tabs or an admonition for its code."""

    level: int
    heading: str
    prose: str
    code_blocks: list[tuple[str, str]]
    variant: str
    rows: list[list[str]]
    inline_formula: str
    display_formula: str


def generate_pages(page_count):
    """Return the topics of each page, by page name."""
    rng = random.Random(1)

    def generate_topic(index, heading):
        variant = rng.choice(("plain", "numbered", "tabs", "admonition"))
        return Topic(
            level=3 if index % 3 == 2 else 2,
            heading=heading,
            prose=" ".join(rng.choices(WORDS, k=rng.randint(8, 40))).capitalize() + ".",
            code_blocks=rng.sample(CODE_BLOCKS, 2 if variant == "tabs" else 1),
            variant=variant,
            rows=[rng.sample(CELLS, 3) for _ in range(3)],
            inline_formula=rng.choice(FORMULAS),
            display_formula=rng.choice(FORMULAS),
        )

    return {
        f"page{number}": [generate_topic(*it) for it in enumerate(rng.sample(HEADINGS, 6))]
        for number in range(page_count)
    }
