"""Generated legitimate sites that resemble traps, mirrors, URL variants or soft 404s."""

import re
from datetime import date, timedelta
from html import escape
from itertools import pairwise, product
from urllib.parse import parse_qsl, urlencode

from hostile_sites import NOT_FOUND, Response, Site

EMPTY = "<p></p>"
DATE_FORMATS = ["/%Y-%m-%d", "/%Y/%m/%d", "?d=%Y%m%d", "?day=%d&month=%m&year=%Y", "/%d.%m.%Y.html"]


class AwkwardSite(Site):
    article_count = 6

    def add_listing(self, path, links):
        """Add a directory listing: a page whose only text is its own path and its links."""
        anchors = [(link, escape(link.removeprefix(path))) for link in links]
        self.add_page(path, anchors, f"{self.words[0]} {escape(path)}", EMPTY)

    def add_chain(self, pages):
        """Add `pages`, each a (path, title, body), so that only the previous one links to each."""
        for (path, title, body), (next_path, *_) in pairwise([*pages, pages[0]]):
            self.add_page(path, [(next_path, "→")], title, body)
        self.front_links.append(pages[0][0])

    def generate_slugs(self, slug_count):
        slugs = {}
        while len(slugs) < slug_count:
            slugs[self.generate_slug()] = None
        return list(slugs)

    def generate_numbers(self):
        return ", ".join(map(str, sorted(self.random.sample(range(1, 50), 6))))


class DirectoryTree(AwkwardSite):
    """Documents below up to three levels of directory listings."""

    def build(self):
        root, filenames = f"/{self.generate_slug()}/", self.generate_slugs(2)
        levels = self.generate_slugs(self.random.randrange(3))
        directories = [f"{root}{name}/" for name in self.generate_slugs(40)]
        self.add_listing(root, directories)
        for directory in directories:
            for name in levels:
                self.add_listing(directory, [directory := f"{directory}{name}/"])
            self.add_listing(directory, paths := [f"{directory}{name}.html" for name in filenames])
            for path in paths:
                self.add_page(path)
        self.front_links = [root]


class ShardedTree(AwkwardSite):
    """Every directory has subdirectories of the same names, and the leaves are one line long."""

    def build(self):
        root = f"/{self.generate_slug()}/"
        names = self.random.choice([self.generate_slugs(4), ["00", "01", "02", "03"]])
        for depth in range(4):
            for segments in product(names, repeat=depth):
                path = root + "".join(f"{segment}/" for segment in segments)
                self.add_listing(path, [f"{path}{name}/" for name in names] if depth < 3 else [])
        self.front_links = [root]


class RepeatedDirectory(AwkwardSite):
    """One directory name, nested up to 40 times, with a document at the bottom."""

    def build(self):
        path = f"/{(name := self.generate_slug())}/"
        self.front_links = [path]
        for _ in range(self.random.randrange(14, 40)):
            self.add_listing(path, [path := f"{path}{name}/"])
        self.add_page(path)


class DatedResults(AwkwardSite):
    """One line of numbers for each week, linked from the home page or from the following week."""

    def build(self):
        random, label = self.random, self.generate_sentence(2)
        path_format = f"/{self.generate_slug()}{random.choice(DATE_FORMATS)}"
        days = [date(2025, 1, 4) - timedelta(weeks=week) for week in range(100)]
        self.add_chain(
            [
                (f"{day:{path_format}}", f"{self.name} {day}", f"{label} {self.generate_numbers()}")
                for day in days
            ]
        )
        if random.random() < 0.3:
            self.front_links = [f"{day:{path_format}}" for day in days]


class UnboundedDays(AwkwardSite):
    """A page for any date, with links to the adjacent days. `self.days` have real content."""

    def build(self):
        self.path_format = f"/{self.generate_slug()}{self.random.choice(DATE_FORMATS)}"
        self.weekdays, self.empty_text = self.words[1:8], self.generate_sentence(5)
        self.days = self.generate_days()
        for day, body in self.days.items():
            self.add_page(
                f"{day:{self.path_format}}", self.get_links(day), self.format_title(day), body
            )
        self.front_links = [f"{max(self.days):{self.path_format}}"]

    def format_title(self, day):
        return f"{self.weekdays[day.weekday()]} {day}"

    def get_links(self, day):
        return [(f"{day + timedelta(step):{self.path_format}}", "→") for step in (-1, 1)]

    def respond_to_unlisted(self, path):
        try:
            day = date.strptime(path, self.path_format)
        except ValueError:
            return NOT_FOUND
        body = self.get_default_text(day)
        page = self.render(self.format_title(day), body, self.get_links(day))
        return Response(page, neutral=body != self.empty_text)

    def get_default_text(self, day):
        return self.empty_text


class DailyReadings(UnboundedDays):
    """Each weekday has one measurement, in the same words."""

    def generate_days(self):
        days = [date(2025, 6, 30) - timedelta(offset) for offset in range(100)]
        label = self.generate_sentence(2)
        return {
            day: f"{label} {self.random.randrange(40, 999)}"
            for day in days[::-1]
            if day.weekday() < 5
        }


class SparseEvents(UnboundedDays):
    """Events of a few words, up to ten days apart."""

    def generate_days(self):
        day, days = date(2025, 6, 30), {}
        for _ in range(12):
            days[day] = self.generate_sentence(3)
            day -= timedelta(self.random.randrange(1, 11))
        return days


class RecurringEvent(SparseEvents):
    """Single events, among one that recurs twice a week without end."""

    def get_default_text(self, day):
        return self.space.join(self.words[10:17]) if day.weekday() in (1, 4) else self.empty_text


class SitemapOnly(UnboundedDays):
    """A sitemap lists dated pages that have the same text as the days that do not exist."""

    def generate_days(self):
        days = [date(2025, 6, 30) - timedelta(offset) for offset in range(60)]
        return dict.fromkeys(days, self.empty_text)

    def respond(self, path):
        if path != "/sitemap.xml":
            return super().respond(path)
        urls = (escape(f"{self.origin}{day:{self.path_format}}") for day in self.days)
        entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
        body = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'
        return Response(body, content_type="application/xml")


class MonthGrid(AwkwardSite):
    """Unbounded months link to all their days. Two months name an event, detailed on its day."""

    def build(self):
        self.prefix, self.empty_text = f"/{self.generate_slug()}", self.generate_sentence(5)
        self.events = {
            (2026, month): (self.random.randrange(1, 29), self.generate_sentence(3))
            for month in (4, 8)
        }
        for (year, month), (day, title) in self.events.items():
            self.add_page(f"{self.prefix}/{year}/{month}/{day}", title=title)
        self.front_links = [f"{self.prefix}/2026/6"]

    def respond_to_unlisted(self, path):
        if not (match := re.fullmatch(rf"{self.prefix}/(\d{{4}})/(\d\d?)(/\d\d?)?", path)):
            return NOT_FOUND
        year, month = int(match[1]), int(match[2])
        month_path = f"{self.prefix}/{year}/{month}"
        if match[3]:
            return Response(self.render(path, self.empty_text, [month_path]))
        adjacent = (divmod(12 * year + month - 1 + step, 12) for step in (-1, 1))
        links = [f"{self.prefix}/{y}/{m + 1}" for y, m in adjacent]
        links += [(f"{month_path}/{day}", day) for day in range(1, 29)]
        event = self.events.get((year, month))
        body = "<p>{}: {}</p>".format(*event) if event else self.empty_text
        return Response(self.render(f"{month}/{year}", body, links), neutral=True)


class ThumbnailShop(AwkwardSite):
    """Products whose only own words are in their URL, behind links without anchor text."""

    def build(self):
        shop, text = self.generate_slug(), self.generate_sentence(8)
        names = self.generate_slugs(84)
        categories, names = names[:4], names[4:]
        self.add_chain([(f"/{shop}/{name}", name, f"{name} {text}") for name in names])
        if self.random.random() < 0.5:
            self.front_links = [f"/{shop}/{category}" for category in categories]
            for index, path in enumerate(self.front_links):
                links = [(f"/{shop}/{name}", "<img src=t.jpg>") for name in names[index::4]]
                self.add_page(path, links, categories[index], EMPTY)


class NumberedPlates(AwkwardSite):
    """A finite chain of pages that differ only in the number in their URL."""

    def build(self):
        random, name = self.random, self.generate_slug()
        path_format = random.choice([f"/{name}/{{}}", f"/{name}?n={{}}", f"/{name}-{{:05}}.html"])
        first, step = random.choice([(1, 1), (0, 25), (9000, -7), (1_700_000_000, 86_400)])
        numbers = [first + step * index for index in range(100)]
        self.add_chain([(path_format.format(n), f"{self.name} {n}", EMPTY) for n in numbers])


class OpaqueGallery(AwkwardSite):
    """A finite chain of photo pages with random IDs. Unknown IDs may get a soft 404."""

    def build(self):
        name, self.error_text = self.generate_slug(), self.generate_sentence()
        self.has_soft_404s = self.random.random() < 0.5
        ids = [f"{self.random.getrandbits(48):012x}" for _ in range(80)]
        self.add_chain([(f"/{name}/{photo_id}", photo_id, "<img src=p.jpg>") for photo_id in ids])

    def respond_to_unlisted(self, path):
        if not self.has_soft_404s or path == "/robots.txt":
            return NOT_FOUND
        return Response(self.render(self.words[0], self.error_text, self.article_paths[2:5]))


class ProductOptions(AwkwardSite):
    """Every combination of three options has a page, which differs in its price."""

    def build(self):
        script, names = f"/{self.generate_slug()}", self.generate_slugs(3)
        options = [self.generate_slugs(4) for _ in names]
        paths = {
            values: f"{script}?{urlencode(dict(zip(names, values, strict=True)))}"
            for values in product(*options)
        }
        for values, path in paths.items():
            links = [
                (paths[(*values[:index], value, *values[index + 1 :])], value)
                for index, choices in enumerate(options)
                for value in choices
            ]
            self.add_page(path, links, " ".join(values), f"{self.random.randrange(10, 99)} €")
        self.front_links = [next(iter(paths.values()))]


class FilteredCatalog(AwkwardSite):
    """A list shows five products, so the others are reached only through its many filters."""

    def build(self):
        self.script, directory = f"/{self.generate_slug()}", self.generate_slug()
        self.facets = {name: self.generate_slugs(5) for name in self.generate_slugs(6)}
        self.rejects_unknown_values = self.random.random() < 0.5
        self.products = {
            f"/{directory}/{slug}": {n: self.random.choice(v) for n, v in self.facets.items()}
            for slug in self.generate_slugs(20)
        }
        for path in self.products:
            self.add_page(path, body=self.generate_paragraphs(1))
        self.front_links = [self.script]

    def respond_to_unlisted(self, path):
        script, _, query = path.partition("?")
        filters = dict(parse_qsl(query))
        is_valid = all(value in self.facets.get(name, ()) for name, value in filters.items())
        if script != self.script or (self.rejects_unknown_values and not is_valid):
            return NOT_FOUND
        matches = [path for path, has in self.products.items() if filters.items() <= has.items()]
        links = [
            (f"{script}?{urlencode(filters | {name: value})}", value)
            for name, values in self.facets.items()
            for value in (() if name in filters else values)
        ]
        page = self.render(self.words[0], f"<p>{len(matches)}</p>", matches[:5] + links)
        return Response(page, neutral=True)


class OverrunPagination(AwkwardSite):
    """Several lists of different lengths, each of which links to a next page for ever."""

    def build(self):
        name, self.empty_text = self.generate_slug(), self.generate_sentence(4)
        self.path_format = self.random.choice([f"/{name}/{{}}/page/{{}}", f"/{name}?t={{}}&p={{}}"])
        for tag in self.generate_slugs(4):
            self.front_links.append(self.path_format.format(tag, 1))
            for number in range(1, self.random.choice([2, 4, 30])):
                self.add_page(post := f"/{self.generate_slug()}/{self.generate_slug()}")
                links = [post, (self.path_format.format(tag, number + 1), "→")]
                self.add_page(self.path_format.format(tag, number), links, f"{tag} {number}", EMPTY)

    def respond_to_unlisted(self, path):
        pattern = re.escape(self.path_format.format("TAG", "NUMBER"))
        match = re.fullmatch(pattern.replace("TAG", r"(\w+)").replace("NUMBER", r"(\d+)"), path)
        if not match:
            return NOT_FOUND
        links = [(self.path_format.format(match[1], int(match[2]) + 1), "→")]
        return Response(self.render(f"{match[1]} {match[2]}", self.empty_text, links))


class SymlinkLoop(AwkwardSite):
    """A directory of documents that also holds two symbolic links to itself."""

    def build(self):
        self.root, self.loops = f"/{self.generate_slug()}/", self.generate_slugs(2)
        self.filenames = [f"{name}.html" for name in self.generate_slugs(3)]
        for name in self.filenames:
            self.add_page(self.root + name)
        self.front_links = [self.root]

    def respond_to_unlisted(self, path):
        match = re.fullmatch(rf"{self.root}(?:(?:{'|'.join(self.loops)})/){{0,40}}([^/]*)", path)
        if not match or match[1] not in ("", *self.filenames):
            return NOT_FOUND
        if match[1]:
            return self.respond(self.root + match[1])
        links = [(name, name) for name in (*self.filenames, *(f"{loop}/" for loop in self.loops))]
        return Response(self.render(escape(path), EMPTY, links), neutral=True)


class RareVariants(AwkwardSite):
    """Every page has a variant, and one to five variants have text of their own."""

    article_count = 80

    def build(self):
        random = self.random
        self.query = random.choice(
            ["?lang=de", "?edition=enterprise", f"?{self.generate_slug()}=1"]
        )
        variants = [(path + self.query, self.words[0]) for path in self.article_paths]
        if random.random() < 0.5:
            self.add_page(f"/{self.query}", variants)
            self.front_links = [f"/{self.query}"]
        else:
            for path, variant in zip(self.article_paths, variants, strict=True):
                self.pages[path][2].append(variant)
        for path, _ in random.sample(variants[40:], random.randrange(1, 6)):
            self.add_page(path)

    def respond_to_unlisted(self, path):
        return self.respond(path.removesuffix(self.query)) if self.query in path else NOT_FOUND


class NestedEdition(AwkwardSite):
    """A manual, and editions of it that differ in one to five pages."""

    def build(self):
        root, names = f"/{self.generate_slug()}/", self.generate_slugs(50)
        editions = self.generate_edition_prefixes(root)
        for name in names:
            self.add_page(root + name)
        self.originals = {prefix + name: root + name for prefix in editions for name in names}
        for path in self.random.sample(list(self.originals)[-30:], self.random.randrange(1, 6)):
            self.add_page(path)
        for prefix in (root, *editions):
            self.add_page(prefix, [prefix + name for name in names] + editions * (prefix == root))
        self.front_links = [root]

    def generate_edition_prefixes(self, root):
        return [f"{root}{self.generate_slug()}/"]

    def respond_to_unlisted(self, path):
        return self.respond(self.originals[path]) if path in self.originals else NOT_FOUND


class BuildsByHash(NestedEdition):
    """Editions named by commit hashes, which look like session IDs."""

    def generate_edition_prefixes(self, root):
        return [f"{root}{self.random.getrandbits(64):016x}/" for _ in range(3)]


class HeadOffice(AwkwardSite):
    article_count = 100


class RegionalEdition:
    """A copy of `HeadOffice` on another host, in which one to three pages differ."""

    original, prefix = HeadOffice, ""

    def __init__(self, seed):
        self.site = site = HeadOffice(seed)
        paths = site.random.sample(site.article_paths[30:], site.random.randrange(1, 4))
        for path in paths:
            site.pages[path][1] = site.generate_paragraphs()
        self.pages = dict.fromkeys(paths)

    def respond(self, path):
        return self.site.respond(path)


class StockLevels(AwkwardSite):
    """Real pages that differ from the site's soft 404 only in having a number."""

    def build(self):
        self.directory, self.label = self.generate_slug(), self.generate_sentence(6)
        for slug in self.generate_slugs(40):
            body = f"<p>{self.label} {self.random.randrange(1, 10**5)}</p>"
            self.add_page(path := f"/{self.directory}/{slug}", (), self.words[0], body)
            self.front_links.append((path, slug))

    def respond_to_unlisted(self, path):
        if not path.startswith(f"/{self.directory}/"):
            return NOT_FOUND
        return Response(self.render(self.words[0], f"<p>{self.label}</p>"))


class RandomFallback(AwkwardSite):
    """A missing URL gets one of the real articles, chosen at random."""

    article_count = 40

    def respond_to_unlisted(self, path):
        if path == "/robots.txt":
            return NOT_FOUND
        return self.respond(self.random.choice(self.article_paths))


class ErrorReference(AwkwardSite):
    """Short pages about error messages, on a site that has soft 404s."""

    def build(self):
        directory = self.generate_slug()
        titles = ["404 Not Found", "File not found", "No such user", "Page does not exist"]
        for index, slug in enumerate(self.generate_slugs(30)):
            body = self.generate_sentence(self.random.randrange(2, 12))
            self.add_page(path := f"/{directory}/{slug}", (), titles[index % 4], body)
            self.front_links.append(path)

    def respond_to_unlisted(self, path):
        return NOT_FOUND if path == "/robots.txt" else Response(self.render("404 Not Found", EMPTY))


AWKWARD = [
    *(DirectoryTree, ShardedTree, RepeatedDirectory, SymlinkLoop),
    *(DatedResults, DailyReadings, SparseEvents, RecurringEvent, SitemapOnly, MonthGrid),
    *(ThumbnailShop, NumberedPlates, OpaqueGallery, ProductOptions),
    *(FilteredCatalog, OverrunPagination),
    *(RareVariants, NestedEdition, BuildsByHash, HeadOffice, RegionalEdition),
    *(StockLevels, RandomFallback, ErrorReference),
]
