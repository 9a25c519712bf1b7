"""Integer keys for link targets and owners."""

import re
from urllib.parse import parse_qs

from dewline.urls.normalize import compute_url_key, strip_scheme_and_www

# The crawl database keeps these parameters, which a site may need; here they would split votes.
_REFERRAL_PARAMETER = re.compile(
    r"(?:ref|ref_\w*|referrer|source|src|via|share|si|smid|cmpid|ncid|ocid|mbid|xtor|amp"
    r"|at_\w+|mtm_\w+|pk_\w+|mkt_tok|triedRedirect|__twitter_impression"
    r"|CMP|ito|trk|rcm|reflink|guccounter|guce_\w+|unlocked_article_code)(?:=|$)"
)
# Affiliate tags and the slug before the product ID vary between citers.
_AMAZON_PRODUCT_PATH = re.compile(r"(?:^|/)(?:dp|gp/product|gp/aw/d)/([A-Z0-9]{10})(?:/|$)")
_HOST_ALIASES = {
    "m.youtube.com": "youtube.com",
    "twitter.com": "x.com",
    "mobile.twitter.com": "x.com",
    "old.reddit.com": "reddit.com",
    "en.m.wikipedia.org": "en.wikipedia.org",
}


def canonicalize_target(url: str) -> str:
    """Return one scheme-less form for all URL variants of the same page."""
    path, _, query = strip_scheme_and_www(url).partition("?")
    host, _, path = path.partition("/")
    host = _HOST_ALIASES.get(host, host)
    if host == "youtu.be":
        return f"youtube.com/watch?v={path}"
    if host.startswith("amazon.") and (product := _AMAZON_PRODUCT_PATH.search(path)):
        return f"{host}/dp/{product[1]}"
    canonical = f"{host}/{path.removesuffix('index.html')}".rstrip("/")
    if not query or host == "x.com" or (host.endswith(".substack.com") and path.startswith("p/")):
        return canonical
    if canonical == "youtube.com/watch":
        return f"{canonical}?v={parse_qs(query).get('v', [''])[0]}"
    query = "&".join(pair for pair in query.split("&") if not _REFERRAL_PARAMETER.match(pair))
    return f"{canonical}?{query}" if query else canonical


def compute_target_key(url: str) -> int:
    return compute_url_key(canonicalize_target(url))


def compute_owner_key(name: str) -> int:
    """Return a 47-bit hash of `name`, which SQLite stores in six bytes."""
    return compute_url_key(name) >> 16
