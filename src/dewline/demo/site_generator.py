"""Generates the demo sites' pages. Content is deterministic; dates are relative to start-up."""

import re
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from html import escape
from itertools import cycle, product
from random import Random
from typing import NamedTuple

from dewline.demo import blog_fixtures, news_fixtures
from dewline.demo.blog_fixtures import COMMUNITIES, BlogCommunity

MIRROR_SITE, MANUAL_SITE, TRAP_SITE, SHOP_SITE, UNAVAILABLE_SITE = (
    "mirror",
    "tidewatch",
    "whatson",
    "books",
    "oldpier",
)
SUBMITTED_SITE = "newcomer"  # listed as a pending submission
_BLOG_TITLES = {name: title for community in COMMUNITIES for name, title in community.blogs.items()}
_STYLE = "body{max-width:40em;margin:2em auto;padding:0 1em;font:18px/1.5 Georgia,serif}"


class DemoResponse(NamedTuple):
    body: str
    status: int = 200
    media_type: str = "text/html"
    location: str | None = None


class SeedRow(NamedTuple):
    """One row of the CSV seed list."""

    url: str
    title: str
    kind: str
    tags: str


class DemoPost(NamedTuple):
    site: str
    title: str
    age_days: float
    paragraphs: list[str]  # HTML

    @property
    def path(self) -> str:
        section = "news" if self.site in news_fixtures.NEWSPAPERS else "posts"
        return f"/{section}/{_make_slug(self.title)}"


class DemoSites:
    """All demo pages. Each site is `NAME.localhost`: a separate owner on the same IP address."""

    def __init__(self, port: int) -> None:
        self._port, self._now, self._random = port, datetime.now(UTC), Random(2001)
        self._pages: dict[tuple[str, str], DemoResponse] = {}
        self.revision = 0  # number of edits applied to each page
        posts = self._generate_news()
        for community in COMMUNITIES:
            posts += self._generate_background_posts(community) + self._generate_jaguar_posts(
                community
            )
        self._add_cross_community_links(posts)
        for name, title in (_BLOG_TITLES | news_fixtures.NEWSPAPERS).items():
            self._add_site(name, title, [post for post in posts if post.site == name])
        self._add_wishlists()
        self._add_manual()
        self._pages[SUBMITTED_SITE, "/"] = _render_page(
            "Just landed", "<p>I have moved to the island.</p>"
        )

    def build_url(self, site: str, path: str = "/") -> str:
        return f"http://{site}.localhost:{self._port}{path}"

    def list_sources(self) -> list[SeedRow]:
        sites = dict.fromkeys(
            [MANUAL_SITE, SHOP_SITE, TRAP_SITE, UNAVAILABLE_SITE, MIRROR_SITE], ""
        )
        groups = [
            *((community.blogs, "blog", community.tag) for community in COMMUNITIES),
            (news_fixtures.NEWSPAPERS, "news", "papers"),
            (sites, "", "island"),
        ]
        return [
            SeedRow(self.build_url(name), title, kind, tag)
            for titles, kind, tag in groups
            for name, title in titles.items()
        ]

    def get_response(self, site: str, path: str) -> DemoResponse:
        if site == UNAVAILABLE_SITE:
            return DemoResponse("Closed for repairs", 503, "text/plain")
        if path == "/robots.txt":
            return DemoResponse("User-agent: *\nDisallow: /drafts/\n", media_type="text/plain")
        if site == TRAP_SITE and (
            month := re.fullmatch(r"/(?:calendar\?month=(-?\d{1,6}))?", path)
        ):
            return self._render_calendar(int(month[1] or 0))
        key = MANUAL_SITE if site == MIRROR_SITE else site, path
        if response := self._pages.get(key):
            for old, new in news_fixtures.EDITS.get(key, [])[: self.revision]:
                response = response._replace(body=response.body.replace(old, new))
            return response
        missing = _render_page(
            "Not found", "<p>Sorry, we could not find that page on our shelves.</p>"
        )
        return missing._replace(status=200 if site == SHOP_SITE else 404)

    def _generate_news(self) -> list[DemoPost]:
        """Generate each event's articles, and blog posts that cite the one with the full report."""
        papers, posts = list(news_fixtures.NEWSPAPERS), []
        for number, event in enumerate(news_fixtures.NEWS_EVENTS):
            articles = [
                DemoPost(papers[n], headline, event.age_days + n / 50, [self._sample_filler()])
                for n, headline in enumerate(event.headlines)
            ]
            lead = articles[number % len(articles)]
            lead.paragraphs.insert(0, event.report)
            posts += articles + self._generate_reactions(event, lead)
        for n, headline in enumerate(news_fixtures.BACKGROUND_HEADLINES):
            posts.append(
                DemoPost(papers[n % len(papers)], headline, 3.5 + n * 1.2, [self._sample_filler()])
            )
        return posts

    def _generate_reactions(
        self, event: news_fixtures.NewsEvent, article: DemoPost
    ) -> list[DemoPost]:
        posts, blogs = [], self._random.sample(list(_BLOG_TITLES), len(event.comments))
        for blog, comment, title in zip(
            blogs, event.comments, cycle(blog_fixtures.REACTION_TITLE_TEMPLATES)
        ):
            anchor = re.split("[{}]", comment)[1]
            age = event.age_days * self._random.uniform(0.05, 0.95)
            posts.append(
                DemoPost(blog, title.format(anchor), age, [self._render_citation(comment, article)])
            )
        return posts

    def _generate_background_posts(self, community: BlogCommunity) -> list[DemoPost]:
        posts = []
        for (s, subject), (b, blog) in product(
            enumerate(community.subjects), enumerate(community.blogs)
        ):
            title = blog_fixtures.TITLE_TEMPLATES[
                (3 * s + b + len(community.tag)) % len(blog_fixtures.TITLE_TEMPLATES)
            ].format(subject)
            opening = self._random.choice(blog_fixtures.OPENING_TEMPLATES).format(subject)
            paragraphs = [
                f"{opening} {self._sample_sentences(blog, 2)}",
                self._sample_sentences(blog, 2),
            ]
            # Spread each subject over four weeks, so that it is not detected as a burst.
            posts.append(DemoPost(blog, title, 0.4 + s * 0.9 + (s + b) % 4 * 7, paragraphs))
        for post in posts:
            self._add_citations(post, posts, 1)
        return posts

    def _generate_jaguar_posts(self, community: BlogCommunity) -> list[DemoPost]:
        blogs, posts = list(community.blogs), []
        for n, title in enumerate(community.jaguar_titles):
            blog, remarks = (
                blogs[n % len(blogs)],
                self._random.sample(community.jaguar_sentences, 2),
            )
            paragraphs = [" ".join(remarks), self._sample_sentences(blog, 2)]
            posts.append(DemoPost(blog, title, 9 + 3 * n + self._random.random(), paragraphs))
        for post in posts:
            self._add_citations(post, posts, 2)
        if posts:
            links = [
                self._render_citation(f"{{{post.title}}}, at {_BLOG_TITLES[post.site]}.", post)
                for post in posts
            ]
            intro = community.jaguar_sentences[0]
            posts.append(DemoPost(blogs[0], community.jaguar_hub_title, 8, [intro, *links]))
        return posts

    def _add_cross_community_links(self, posts: list[DemoPost]) -> None:
        """Add links to some posts and background news from blogs of other communities."""
        plain = [post for post in posts if "jaguar" not in post.title.lower()]
        citers = [post for post in plain if post.site in _BLOG_TITLES and 0.3 < post.age_days < 12]
        titles = {
            title.format(s)
            for c in COMMUNITIES
            for s in c.subjects
            for title in blog_fixtures.TITLE_TEMPLATES
        }
        candidates = [
            p
            for p in plain
            if 2 < p.age_days < 11 and p.title in {*titles, *news_fixtures.BACKGROUND_HEADLINES}
        ]
        for n, cited in enumerate(self._random.sample(candidates, 22)):
            later = [
                post for post in citers if post.age_days < cited.age_days and post.title in titles
            ]
            for post in self._random.sample(later, min(len(later), max(7 - n // 2, 2))):
                self._add_citations(post, [cited], 1)

    def _add_citations(self, post: DemoPost, others: list[DemoPost], max_count: int) -> None:
        earlier = [
            other for other in others if other.age_days > post.age_days and other.site != post.site
        ]
        for cited in self._random.sample(earlier, min(max_count, len(earlier))):
            post.paragraphs.append(
                self._render_citation(self._random.choice(blog_fixtures.CITATION_TEMPLATES), cited)
            )

    def _add_site(self, site: str, name: str, posts: list[DemoPost]) -> None:
        """Add the posts, home page and feed of `site`."""
        posts.sort(key=lambda post: post.age_days)
        entries, headlines, is_blog = [], [], site in _BLOG_TITLES
        menu = f'<a href="/">{name}</a>' + (' · <a href="/wishlist">Wishlist</a>' * is_blog)
        for post in posts:
            at = self._now - timedelta(post.age_days)
            date = f'<time datetime="{at.isoformat(timespec="seconds")}">{at:%d %B %Y}</time>'
            head = f'<meta property="article:published_time" content="{at.isoformat()}">'
            text = "".join(f"<p>{paragraph}</p>" for paragraph in post.paragraphs)
            self._pages[site, post.path] = _render_page(post.title, text, f"{menu} · {date}", head)
            headlines.append(f'<h2><a href="{post.path}">{post.title}</a></h2>')
            entries.append(
                f"<item><title>{escape(post.title)}</title>"
                f"<link>{self.build_url(site, post.path)}</link>"
                f"<pubDate>{format_datetime(at)}</pubDate></item>"
            )
        feed = f"<title>{name}</title><link>{self.build_url(site)}</link>{''.join(entries)}"
        self._pages[site, "/feed.xml"] = DemoResponse(
            f'<rss version="2.0"><channel>{feed}</channel></rss>', media_type="application/rss+xml"
        )
        head = '<link rel="alternate" type="application/rss+xml" href="/feed.xml">'
        self._pages[site, "/"] = _render_page(name, "".join(headlines[:8]), menu, head)

    def _add_wishlists(self) -> None:
        for blog, name in _BLOG_TITLES.items():
            books = [
                b for n, b in enumerate(news_fixtures.BOOKS) if self._random.random() < 0.7 - n / 10
            ]
            links = {self.build_url(SHOP_SITE, f"/isbn/{book.isbn}"): book.title for book in books}
            text = f"<p>Books that {name} would be glad to find under the tree.</p>"
            text += _render_link_list(links)
            self._pages[blog, "/wishlist"] = _render_page(f"The wishlist of {name}", text)
        product_links = {f"/isbn/{book.isbn}": book.title for book in news_fixtures.BOOKS}
        for n, (path, title) in enumerate(product_links.items()):
            text = f"<p>{title}. Paperback, {180 + 32 * n} pages, £{9 + n}.50. In stock.</p>"
            head = '<meta property="og:type" content="product">'
            self._pages[SHOP_SITE, path] = _render_page(
                title, f"{text}<button>Add to basket</button>", head=head
            )
        sold_out = {
            f"/offers/{season}": f"Our {season} offers" for season in ("spring", "summer", "autumn")
        }
        welcome = "<p>The only bookshop on Saltmere. Postage is free on the island.</p>"
        self._pages[SHOP_SITE, "/"] = _render_page(
            "Net Lane Books", welcome + _render_link_list(product_links | sold_out)
        )

    def _add_manual(self) -> None:
        """Add the manual, with a broken link, a redirect chain and a disallowed URL to report."""
        chapters = {
            f"/manual/{_make_slug(title)}": title for title in news_fixtures.MANUAL_CHAPTERS
        }
        head = '<meta name="generator" content="mkdocs">'
        for path, title in chapters.items():
            text = f"<p>{news_fixtures.MANUAL_CHAPTERS[title]}</p>"
            text += f"<pre>tidewatch help {_make_slug(title)}</pre>"
            self._pages[MANUAL_SITE, path] = _render_page(f"Tidewatch: {title}", text, head=head)
        for old, new in (("/download", "/setup"), ("/setup", "/manual/installing")):
            self._pages[MANUAL_SITE, old] = DemoResponse("", 301, location=new)
        faulty_links = {
            "/download": "Download",
            "/manual/faq": "Questions",
            "/drafts/v2": "What is next",
        }
        text = (
            "<p>Tidewatch reads a harbour’s tide gauge, predicts the tides and warns of floods.</p>"
        )
        self._pages[MANUAL_SITE, "/"] = _render_page(
            "The Tidewatch manual", text + _render_link_list(chapters | faulty_links), head=head
        )

    def _render_calendar(self, month: int) -> DemoResponse:
        """Render one page of a crawler trap: every month links to the next and the previous."""
        year, index = divmod(self._now.year * 12 + self._now.month - 1 + month, 12)
        steps = {f"/calendar?month={month - 1}": "Earlier", f"/calendar?month={month + 1}": "Later"}
        text = "<p>Nothing is planned at the Saltmere town hall in this month.</p>"
        return _render_page(f"What’s on, {index + 1}/{year}", text + _render_link_list(steps))

    def _render_citation(self, sentence: str, post: DemoPost) -> str:
        link = f'<a href="{self.build_url(post.site, post.path)}">'
        return sentence.replace("{", link).replace("}", "</a>")

    def _sample_sentences(self, blog: str, count: int) -> str:
        community = next(community for community in COMMUNITIES if blog in community.blogs)
        return " ".join(self._random.sample(community.sentences, count))

    def _sample_filler(self) -> str:
        return " ".join(self._random.sample(news_fixtures.FILLER_SENTENCES, 3))


def _render_page(
    title: str, content: str, menu: str = '<a href="/">Home</a>', head: str = ""
) -> DemoResponse:
    return DemoResponse(
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>{head}'
        f"<style>{_STYLE}</style><nav>{menu}</nav><main><h1>{title}</h1>{content}</main>"
        "<footer><small>A made-up site in the Dewline demo.</small></footer></html>"
    )


def _render_link_list(links: dict[str, str]) -> str:
    items = (f'<li><a href="{href}">{words}</a></li>' for href, words in links.items())
    return f"<ul>{''.join(items)}</ul>"


def _make_slug(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower().replace("’", "")))
