"""Back with the back-forward cache, which the other browser tests run without."""

from support import wait_until
from web.browsers import launch_chromium


def test_page_restored_from_the_cache_resets_its_filters(server):
    with launch_chromium(ignore_default_args=["--disable-back-forward-cache"]) as browser:
        page = browser.new_page()
        # Playwright does not follow a restored page, so the page is inspected through CDP.
        session = page.context.new_cdp_session(page)

        def evaluate(expression):
            return session.send("Runtime.evaluate", {"expression": expression})["result"].get(
                "value"
            )

        page.goto(f"{server.url}/search?q=ramble")
        evaluate("addEventListener('pageshow', event => window.isRestored = event.persisted)")
        page.get_by_label("Kind of page").select_option("news")
        page.wait_for_url("**/*categories=news")
        evaluate("history.back()")
        wait_until(lambda: evaluate("window.isRestored"))
        wait_until(lambda: evaluate("document.forms.search.categories.value") == "")
