"""How far the crawl of one source has come, and which of its URLs have problems."""

from msgspec import Struct

from dewline.model.states import Role, State
from dewline.store.reader import CrawlDbReader

MAX_LISTED_PROBLEMS = 20
_PROBLEM_STATES = (
    State.FAILED,
    State.GONE,
    State.ROBOTS,
    State.CHALLENGE,
    State.NEEDS_JAVASCRIPT,
    State.SOFT_404,
    State.TRAP,
)
# A guessed sitemap.xml or llms.txt that does not exist is no problem of the site's.
_SOURCE_CONDITION = f"""source = ? AND NOT
    (role = '{Role.SITEMAP}' AND state = '{State.GONE}'
        AND (url LIKE '%/sitemap.xml' OR url LIKE '%/llms.txt'))"""


class UrlProblem(Struct):
    url: str
    state: State
    reason: str


class SourceProgress(Struct):
    states: dict[State, int]
    problem_count: int
    problems: list[UrlProblem]  # at most MAX_LISTED_PROBLEMS


def get_source_progress(crawl_db: CrawlDbReader, source_id: int) -> SourceProgress:
    query = f"""SELECT state, count(*) FROM pages WHERE {_SOURCE_CONDITION}
        GROUP BY 1 ORDER BY 2 DESC"""
    states = {State(state): count for state, count in crawl_db.db.execute(query, [source_id])}
    placeholders = ", ".join("?" * len(_PROBLEM_STATES))
    pages = crawl_db.select_pages(
        f"{_SOURCE_CONDITION} AND state IN ({placeholders}) LIMIT {MAX_LISTED_PROBLEMS}",
        source_id,
        *_PROBLEM_STATES,
    )
    return SourceProgress(
        states,
        sum(states.get(state, 0) for state in _PROBLEM_STATES),
        [UrlProblem(page.url, page.state, page.message) for page in pages],
    )
