"""Detects bot challenges and empty JavaScript shells served with status 200.

Both require very little text, which excludes articles about captchas, and a script, frame or form,
which excludes short static pages.
"""

import re

from dewline.model.document import Document
from dewline.model.reasons import Reason, Verdict
from dewline.parse.dom import HtmlTree, render_text

_MAX_CHALLENGE_LENGTH = 1200  # characters of visible text
_MAX_SHELL_LENGTH = 300
_MAX_LINKS = 8
_PREFIX_LENGTH = 200
_MAX_ELEMENTS = 200
_ACTIVE_TAGS = ("script", "iframe", "form")
_USER_INPUT_FIELDS = "textarea[name]:not([name*=captcha]), input[type=email], input[type=password]"

# Found only in the interstitial itself. The scripts that these vendors add to a site's ordinary
# pages have other names.
_VENDOR_SIGNATURES = {
    "_cf_chl_opt": "Cloudflare",
    "cf-browser-verification": "Cloudflare",
    "/orchestrate/chl_page": "Cloudflare",
    "anubis_challenge": "Anubis",
    "captcha-delivery.com": "DataDome",
    "px-captcha": "HUMAN",
    "Incapsula incident ID": "Imperva",
    "_Incapsula_Resource?SWUDNSAI": "Imperva",
    "window.gokuProps": "AWS WAF",
    "/_sec/cp_challenge/": "Akamai",
    "bm-verify=": "Akamai",
    "sucuri_cloudproxy_js": "Sucuri",
    "/ddos-guard/js-challenge": "DDoS-Guard",
    "/.well-known/sgcaptcha/": "SiteGround",
}
_CHALLENGE_WORDS = re.compile(
    r"just a moment|one moment, please|checking (?:your browser|if the site connection)"
    r"|(?:verify|verifying|prove|confirm|sure)(?: that)? you(?: a|.)re (?:(?:a )?human|not a)"
    r"|are you a (?:ro)?bot|are you (?:a )?human|human verification|bot (?:check|verification)"
    r"|security (?:check|checkpoint)\b|pardon our interruption|attention required|robot check"
    r"|unusual traffic from|request is being verified|ddos protection by|client challenge"
    r"|javascript and cookies to continue|kein roboter|pas un robot|no eres un robot|не робот"
)
_CHALLENGE_MARKUP = re.compile(
    r'(?i)captcha|turnstile|challenge|document\.cookie|location\.reload|\.submit\(|"refresh"'
)
_PLACEHOLDER = re.compile(
    r"(?i)^(?:\W|loading|please wait|lädt|chargement|cargando|загрузка|app(?:lication)?)*+$"
    r"|(?:enable|turn on|activer|activez) javascript"
    r"|javascript (?:is |must be )?(?:enabled|disabled|required|aktivieren)"
)
_NON_TEXT_CONTENT = "img, canvas, embed, object, input, textarea"
_MOUNT_POINTS = "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, app-root, [ng-app], [ng-view]"


def detect_interstitial(tree: HtmlTree, document: Document) -> Verdict | None:
    if (
        len(document.text) + len(document.rest) > _MAX_CHALLENGE_LENGTH
        or len(document.links) > _MAX_LINKS
    ):
        return None
    if not document.refresh and not any(map(tree.by_tag.get, _ACTIVE_TAGS)):
        return None
    return _detect_challenge(tree, document) or _detect_empty_shell(tree, document)


def _detect_challenge(tree: HtmlTree, document: Document) -> Verdict | None:
    active_markup = _get_active_markup(tree)
    for signature, vendor in _VENDOR_SIGNATURES.items():
        if signature in active_markup:
            return Verdict(Reason.CHALLENGE, f"a bot challenge by {vendor} stands in for the page")
    # A contact form can have a captcha too, but its title and first lines do not mention it.
    words = _CHALLENGE_WORDS.search(
        f"{document.title}\n{(document.text or document.rest)[:_PREFIX_LENGTH]}".lower()
    )
    is_real = (
        document.published or tree.by_tag["article"] or tree.root.select_one(_USER_INPUT_FIELDS)
    )
    if words and not is_real and _CHALLENGE_MARKUP.search(active_markup):
        return Verdict(Reason.CHALLENGE, f'a bot challenge ("{words[0]}") stands in for the page')
    return None


def _get_active_markup(tree: HtmlTree) -> str:
    """Return scripts, frames and element names, excluding visible text that may quote them."""
    markup = [it.html for tag in ("script", "iframe", "meta") for it in tree.by_tag[tag]]
    for element in (*tree.by_tag["div"], *tree.by_tag["form"])[:_MAX_ELEMENTS]:
        markup += [element.attr(name) or "" for name in ("id", "class", "action")]
    return "\n".join(markup)


def _detect_empty_shell(tree: HtmlTree, document: Document) -> Verdict | None:
    runs_scripts = any("json" not in (it.attr("type") or "") for it in tree.by_tag["script"])
    if (
        not runs_scripts
        or document.frames
        or document.refresh
        or len(document.text) > _MAX_SHELL_LENGTH
    ):
        return None
    notices = {
        line for notice in tree.by_tag["noscript"] for line in render_text(notice).split("\n")
    }
    if not all(line in notices or _PLACEHOLDER.search(line) for line in document.text.split("\n")):
        return None
    has_mount_point = tree.root.select_one(_MOUNT_POINTS) is not None
    is_bare = not document.links and tree.root.select_one(_NON_TEXT_CONTENT) is None
    is_media = any(tree.by_tag[tag] for tag in ("video", "audio", "iframe", "svg"))
    if has_mount_point or (is_bare and not is_media):
        return Verdict(Reason.NEEDS_JAVASCRIPT, "the page is empty until its scripts have run")
    return None
