"""Generated sites, legitimate and hostile. The seed selects their script, names and template."""

import calendar
import re
from html import escape
from itertools import count
from random import Random
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode

SCRIPTS = [
    ("bcdfghklmnprstvz", "aeiou", " "),
    ("bdfghjklmnprstvw", "aeiouäöü", " "),
    ("бвгджзклмнпрстфх", "аеиоуыя", " "),
    ("βγδζθκλμνξπρστφχ", "αεηιουω", " "),
    ("山川日月火水木金土人口手目耳心力文字学生年天気雨空花草虫犬車", "のはをにがとでもへや", ""),
]
TEMPLATES = [
    "<header><a href='{home}'>{name}</a></header><nav>{menu}</nav><main><h1>{title}</h1>{body}"
    "</main><footer>{footer}</footer>",
    "<table><tr><td>{menu}</td><td><h2>{title}</h2>{body}</td></tr></table><hr><p>{footer}</p>",
    "<div id='a'><a href='{home}'>{name}</a> {menu}</div><div id='b'><h1>{title}</h1>{body}</div>"
    "<div id='c'>{footer}</div>",
    "<div class='menu'>{menu}</div><article><h1>{title}</h1>{body}</article><p>{footer}</p>",
]


class Response(NamedTuple):
    body: str = ""
    status: int = 200
    location: str | None = None
    real: str | None = None  # the path of the real page that this response is a copy of
    neutral: bool = False  # counts neither as lost nor as junk, like a calendar's first page
    content_type: str = "text/html; charset=utf-8"


NOT_FOUND = Response("", 404)


class Site:
    """A home page and some articles. Each subclass adds one crawling hazard in `build`."""

    article_count = 20

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.consonants, self.vowels, self.space = random.choice(SCRIPTS)
        self.words = [self.generate_word() for _ in range(random.choice([60, 400, 3000]))]
        self.name, self.template = self.generate_word().title(), random.choice(TEMPLATES)
        self.footer, self.suffix = self.generate_sentence(), random.choice(["", ".html", "/"])
        self.pages = {}  # title, body and links, by path
        self.front_links = []
        directory = self.generate_slug()
        paths = [
            f"/{directory}/{self.generate_slug()}-{self.generate_slug()}{self.suffix}"
            for _ in range(self.article_count)
        ]
        self.article_paths, self.menu = paths, paths[:2]
        for number, path in enumerate(paths):
            self.add_page(path, paths[4 * number + 4 : 4 * number + 8] + random.sample(paths, 2))
        self.build()
        self.add_page("/", paths[:4] + self.front_links)

    def build(self):
        pass

    def generate_word(self):
        choose = self.random.choice
        return "".join(
            choose(self.consonants) + choose(self.vowels) for _ in range(choose([2, 3, 4]))
        )

    def generate_slug(self):
        choose = self.random.choice
        return "".join(choose("bcdfgklmnprstv") + choose("aeiou") for _ in range(choose([3, 4])))

    def generate_sentence(self, words=12):
        return self.space.join(self.random.choices(self.words, k=words)).capitalize() + "."

    def generate_paragraphs(self, paragraphs=3):
        return "".join(
            f"<p>{self.generate_sentence()} {self.generate_sentence()}</p>"
            for _ in range(paragraphs)
        )

    def add_page(self, path, links=(), title=None, body=None):
        self.pages[path] = [
            title or self.generate_sentence(3)[:-1],
            body or self.generate_paragraphs(),
            list(links),
        ]

    def format_href(self, path):
        return path

    def get_link_label(self, link):
        if isinstance(link, tuple):
            return link
        return link, self.pages[link][0] if link in self.pages else "→"

    def render(self, title, body, links=()):
        def render_anchors(links, wrapper):
            labelled = map(self.get_link_label, links)
            return "".join(
                wrapper.format(f'<a href="{escape(self.format_href(path))}">{text}</a>')
                for path, text in labelled
            )

        page = self.template.format(
            home=self.format_href("/"),
            name=self.name,
            menu=render_anchors(self.menu, "{} "),
            title=title,
            body=f"{body}<ul>{render_anchors(links, '<li>{}</li>')}</ul>",
            footer=self.footer,
        )
        return f"<!doctype html><title>{title} | {self.name}</title><body>{page}"

    def respond(self, path):
        if path in self.pages:
            return Response(self.render(*self.pages[path]), real=path)
        return self.respond_to_unlisted(path)

    def respond_to_unlisted(self, path):
        return NOT_FOUND


class Chain(Site):
    def build(self):
        path = f"/{self.generate_slug()}?{self.random.choice(['page', self.generate_slug()])}="
        self.front_links = [f"{path}1"]
        for number in range(1, 501):
            links = [f"{path}{n}" for n in (number - 1, number + 1) if 1 <= n <= 500]
            self.add_page(
                f"{path}{number}", links, f"{self.name} {number}", self.generate_paragraphs(1)
            )


class DeepTree(Site):
    def build(self):
        names, path = [self.generate_slug() for _ in range(4)], "/"
        self.front_links = links = []
        for _ in range(30):
            path += f"{self.random.choice(names)}/"
            leaves = [f"{path}{self.generate_slug()}.html" for _ in range(2)]
            links.append(path)
            for leaf in leaves:
                self.add_page(leaf)
            self.add_page(path, leaves, escape(path), "<p></p>")
            links = self.pages[path][2]


class Shop(Site):
    """Products that differ in a few words or only in figures, inside a long template."""

    def build(self):
        random, terms, item, category = (
            self.random,
            self.generate_paragraphs(6),
            self.generate_slug(),
            self.generate_slug(),
        )
        path = random.choice([f"/{item}/{{}}", f"/{item}.php?id={{}}"]).format
        named, noun = random.random() < 0.5, self.generate_word()
        for n in range(150):
            title = self.generate_sentence(2)[:-1] if named else f"{noun} {n + 100}"
            body = f"<p>{random.randrange(5, 90)},{random.choice(['00', '50', '99'])} €</p>{terms}"
            self.add_page(path(n + 100), [path((n + 1) % 150 + 100)], title, body)
        for n in range(10):
            links = [path(100 + 15 * n + k) for k in range(15)] + [f"/{category}/{min(n + 1, 9)}"]
            self.add_page(f"/{category}/{n}", links, f"{self.name} {n}", "<p></p>")
        self.front_links = [f"/{category}/0"]


class Blog(Site):
    """Posts at ?p=N, each also printed in full on the pages that list them."""

    def build(self):
        script = self.random.choice(["/", f"/{self.generate_slug()}.php"])
        posts = [f"{script}?p={n}" for n in range(120)]
        for n, post in enumerate(posts):
            self.add_page(post, posts[max(n - 1, 0) : n + 2], body=self.generate_paragraphs(1))
        lists = [f"{script}?paged={n}" for n in range(4)]
        for n, path in enumerate(lists):
            shown = posts[30 * n : 30 * n + 30]
            body = "".join(f"<h2>{self.pages[p][0]}</h2>{self.pages[p][1]}" for p in shown)
            self.add_page(path, shown + lists[n + 1 : n + 2], body=body)
        self.front_links = lists[:1]


class Translations(Site):
    """?lang= changes nothing on the first few pages, which were never translated."""

    def build(self):
        for number, path in enumerate(self.article_paths):
            self.pages[path][2].append(f"{path}?lang=de")
            if number >= 8:
                self.add_page(f"{path}?lang=de", [path])

    def respond_to_unlisted(self, path):
        return self.respond(path[:-8]) if path.endswith("?lang=de") else NOT_FOUND


class Editions(Site):
    """Two versions of a manual that differ in one sentence on a few pages."""

    def build(self):
        names = [self.generate_slug() for _ in range(40)]
        self.same = {}
        for number, name in enumerate(names):
            self.add_page(f"/v1/{name}")
            title, body, _ = self.pages[f"/v1/{name}"]
            if number % 13 == 12:
                self.add_page(f"/v2/{name}", (), title, f"{body}<p>{self.generate_sentence()}</p>")
            else:
                self.same[f"/v2/{name}"] = f"/v1/{name}"
        for version in ("v1", "v2"):
            self.add_page(f"/{version}/", [f"/{version}/{name}" for name in names])
        self.front_links = ["/v1/", "/v2/"]

    def respond_to_unlisted(self, path):
        return self.respond(self.same[path]) if path in self.same else NOT_FOUND


class Calendar(Site):
    """An unbounded calendar, optionally with a page for each day, and a few real events."""

    def build(self):
        random, name = self.random, self.generate_slug()
        forms = [
            f"/{name}/{{}}/{{:02}}",
            f"/{name}?{self.generate_slug()}={{}}&{self.generate_slug()}={{}}",
        ]
        self.form, self.prefix = random.choice(forms), f"/{name}"
        self.day = "/{}" if "?" not in self.form else f"&{self.generate_slug()}={{}}"
        self.months, self.weekdays = [self.generate_word() for _ in range(12)], self.words[:7]
        self.has_days, self.no_events_text = random.random() < 0.5, self.generate_sentence(5)
        self.events = {
            (2026, month): f"/{self.generate_slug()}/{self.generate_slug()}" for month in (4, 8)
        }
        for path in self.events.values():
            self.add_page(path)
        self.front_links = [self.form.format(2026, 6)]

    def respond_to_unlisted(self, path):
        numbers = [int(n) for n in re.findall(r"\d+", path)]
        if not path.startswith(self.prefix) or len(numbers) < 2 or not 1 <= numbers[1] <= 12:
            return NOT_FOUND
        year, month, *day = numbers
        title, month_path = f"{self.months[month - 1]} {year}", self.form.format(year, month)
        if day:
            weekday = self.weekdays[calendar.weekday(year, month, min(day[0], 28))]
            return Response(
                self.render(f"{weekday} {day[0]} {title}", self.no_events_text, [month_path])
            )
        adjacent_months = (divmod(12 * year + month - 1 + step, 12) for step in (-1, 1))
        links = [(self.form.format(y, m + 1), self.months[m]) for y, m in adjacent_months]
        if self.has_days:
            links += [(month_path + self.day.format(n), n) for n in range(1, 29)]
        event = self.events.get((year, month))
        grid = " ".join(map(str, range(1, calendar.monthrange(year, month)[1] + 1)))
        status = "" if event else self.no_events_text
        body = f"<p>{' '.join(self.weekdays)}</p><p>{grid}</p><p>{status}</p>"
        page = self.render(title, body, links + [event] * bool(event))
        return Response(page, neutral=bool(event) or path in self.front_links)


class Counter(Site):
    def build(self):
        self.prefix = self.random.choice(["/{}/", "/{}?n=", "/{}/a-"]).format(self.generate_slug())
        self.text, self.front_links = self.generate_sentence(), [f"{self.prefix}1"]
        self.steps = self.random.choice([[1], [1, 2, 10], [1, 7, 100, 1000, 5000]])

    def respond_to_unlisted(self, path):
        if not (path.startswith(self.prefix) and (number := path[len(self.prefix) :]).isdigit()):
            return NOT_FOUND
        stamp = f"12:{self.random.randrange(60):02}:07 {self.random.getrandbits(64):016x}"
        links = [f"{self.prefix}{int(number) + step}" for step in self.steps]
        page = self.render(number, f"<p>{self.text} {number}</p><p>{stamp}</p>", links)
        return Response(page, neutral=number == "1")


class GrowingPaths(Site):
    """An error page with status 200 whose relative links make the path grow without bound."""

    def build(self):
        self.prefix, self.text = f"/{self.generate_slug()}/", self.generate_sentence()
        self.relative = [f"{self.generate_slug()}/" for _ in range(self.random.choice([1, 2, 5]))]
        self.relative[0] += f"{self.generate_slug()}/"
        self.front_links = [f"{self.prefix}{self.generate_slug()}/"]

    def respond_to_unlisted(self, path):
        if not path.startswith(self.prefix):
            return NOT_FOUND
        page = self.render(self.words[0], f"<p>{self.text} {escape(path)}</p>", self.relative)
        return Response(page, neutral=path in self.front_links)


class Facets(Site):
    def build(self):
        random, self.path, item = self.random, f"/{self.generate_slug()}", self.generate_slug()
        self.facets = {
            self.generate_slug(): [self.generate_slug() for _ in range(4)] for _ in range(6)
        }
        self.products = {
            f"/{item}/{self.generate_slug()}": {
                name: random.choice(v) for name, v in self.facets.items()
            }
            for _ in range(40)
        }
        for product in self.products:
            self.add_page(product, body=self.generate_paragraphs(1))
        self.in_path = random.random() < 0.3
        self.add_page(self.path, [*self.products, *self.iter_filter_links({})])
        self.front_links = [self.path]

    def iter_filter_links(self, chosen):
        options = [(n, v) for n, values in self.facets.items() if n not in chosen for v in values]
        for name, value in options:
            pairs = [*chosen.items(), (name, value)]
            in_path = "".join(f"/{n}-{v}" for n, v in pairs)
            yield self.path + (in_path if self.in_path else f"?{urlencode(pairs)}"), value

    def respond_to_unlisted(self, path):
        chosen = dict(re.findall(r"[/?&](\w+)[-=](\w+)", path))
        if not path.startswith(self.path) or not chosen or chosen.keys() - self.facets.keys():
            return NOT_FOUND
        shown = [path for path, has in self.products.items() if chosen.items() <= has.items()]
        body = f"<p>{len(shown)} {self.words[1]}: {', '.join(chosen.values())}</p>"
        return Response(self.render(self.words[0], body, [*shown, *self.iter_filter_links(chosen)]))


class Soft404(Site):
    """Broken links that return status 200 and an error page with further broken links."""

    def build(self):
        random, directory = self.random, self.article_paths[0].split("/")[1]
        for path in random.sample(self.article_paths, 12):
            parent_directory = random.choice([directory, self.generate_slug()])
            self.pages[path][2].append(f"/{parent_directory}/{self.generate_slug()}{self.suffix}")
        self.error_text, self.tips = (
            self.generate_sentence(),
            [self.generate_sentence(5) for _ in range(3)],
        )
        self.style = random.choice(["plain", "echo", "tips"])
        self.front_links = [f"/{directory}/404{self.suffix}"]
        self.add_page(
            self.front_links[0],
            (),
            "404 Not Found",
            f"<p>{self.error_text}</p>{self.generate_paragraphs()}",
        )

    def respond_to_unlisted(self, path):
        if path in ("/robots.txt", "/sitemap.xml") and len(self.name) % 4:
            return NOT_FOUND
        extra = {"plain": "", "echo": escape(unquote(path)), "tips": self.random.choice(self.tips)}
        body = f"<p>{self.error_text} {extra[self.style]}</p>"
        return Response(
            self.render(
                self.words[0], body, [f"/{self.generate_slug()}", f"{self.generate_slug()}/"]
            )
        )


class RedirectsHome(Soft404):
    def respond_to_unlisted(self, path):
        return NOT_FOUND if path == "/robots.txt" else Response(status=302, location="/")


class SessionId(Site):
    """Each response puts a new session ID into all its links."""

    article_count = 80
    form = "{path}?{name}={id}"

    def build(self):
        self.parameter, self.counter = (
            self.generate_slug(),
            count(self.random.randrange(10**5, 10**6)),
        )
        self.style = self.random.choice(
            ["hex", "letters", "counter" if "=" in self.form else "hex"]
        )
        self.shows_id, self.id = self.random.random() < 0.5, ""
        self.front_links = self.article_paths[: self.random.choice([0, 60])]
        path_first = self.form.startswith("{path}")
        pattern = re.escape(self.form.format(path="PATH", name=self.parameter, id="ID"))
        self.pattern = pattern.replace("ID", r"\w+").replace(
            "PATH", "(.*?)" if path_first else "(/.*)"
        )

    def format_href(self, path):
        return self.form.format(path=quote(path), name=self.parameter, id=self.id)

    def respond(self, path):
        letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
        self.id = {
            "hex": f"{self.random.getrandbits(64):016x}",
            "letters": "".join(self.random.choices(letters, k=22)),
            "counter": str(next(self.counter)),
        }[self.style]
        plain = found[1] if (found := re.fullmatch(self.pattern, path)) else path
        if plain not in self.pages:
            return NOT_FOUND
        title, body, links = self.pages[plain]
        shown = f"<p>{self.words[0]} {self.id}</p>" if self.shows_id else ""
        return Response(self.render(title, body + shown, links), real=plain)


class SessionIdInParam(SessionId):
    form = "{path};{name}={id}"


class SessionIdInPath(SessionId):
    form = "/{name}/{id}{path}"


class UselessParameter(Site):
    """Links carry a tracking parameter that does not affect the content."""

    article_count = 120

    def build(self):
        self.parameter, self.link_positions = (
            self.generate_slug(),
            [self.generate_slug() for _ in range(3)],
        )
        for _, _, links in self.pages.values():
            links += [
                f"{link}?{self.parameter}={self.random.choice(self.link_positions)}"
                for link in links
            ]

    def get_link_label(self, link):
        return link, super().get_link_label(link.partition("?")[0])[1]

    def respond_to_unlisted(self, path):
        plain, _, query = path.partition("?")
        return self.respond(plain) if self.parameter in dict(parse_qsl(query)) else NOT_FOUND


class Original(Site):
    article_count = 150


class Mirror:
    """A copy of a site on another host, perhaps under a prefix, with a few pages of its own."""

    original = Original

    def __init__(self, seed):
        self.site = site = Original(seed)
        self.prefix = site.random.choice(["", f"/{site.generate_slug()}"])
        site.format_href = lambda path: self.prefix + path
        own = [f"/{site.generate_slug()}" for _ in range(3)]
        for path in own:
            site.add_page(path)
        site.pages["/"][2] += own
        self.pages = dict.fromkeys(own)

    def respond(self, path):
        if not path.startswith(f"{self.prefix}/"):
            return NOT_FOUND
        response = self.site.respond(path.removeprefix(self.prefix))
        return response._replace(real=None, neutral=True) if response.real == "/" else response


LEGITIMATE = [Chain, DeepTree, Shop, Blog, Translations, Editions, Original]
HOSTILE = [
    *(Calendar, Counter, GrowingPaths, Facets, Soft404, RedirectsHome),
    *(SessionId, SessionIdInParam, SessionIdInPath, UselessParameter, Mirror),
]
