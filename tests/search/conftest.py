import pytest
from search.corpus import import_pages, make_filler, make_html_page

import dewline

WORKER_REFERENCE = """<h1 id="worker">Worker reference</h1><p>Workers run jobs.</p>
<h2 id="basic-usage">2.1. Basic usage</h2><p>Start one worker for each queue.</p>
<h3 id="string-handling">General string handling</h3><p>Payloads are UTF-8.</p>
<h2 id="api">API</h2>
<dl><dt id="jobqueue.Worker">class jobqueue.Worker(queue)</dt><dd><p>Runs one job at a time.</p>
<dl><dt id="jobqueue.Worker.drain">drain()</dt><dd><p>Finish the pending jobs and exit.</p></dd>
<dt id="jobqueue.Worker.drain_slowly">drain_slowly(delay)</dt><dd><p>Pause between jobs.</p></dd>
</dl></dd>
<dt id="jobqueue.worker_drain">worker_drain()</dt><dd><p>An obsolete worker drain hook.</p></dd>
</dl>
<h2 id="why">Why are finished jobs never retried?</h2><p>They succeeded.</p>
<h2 id="limits">Limits</h2><p><span id="max-retries">A job is attempted five times.</span></p>
<p data-nosnippet>The unlisted quota is nine.</p>"""


@pytest.fixture(scope="package")
def manual(tmp_path_factory):
    """A small documentation site. Tests must not change it."""
    tutorial = "<h1 id=top>Tutorial</h1><p>Basic worker usage: handing over old limits.</p>"
    long_section = "".join(f"<p>{make_filler(n, 30)}</p>" for n in range(60))
    with dewline.open(tmp_path_factory.mktemp("manual") / "data") as collection:
        import_pages(
            collection,
            make_html_page("jobs.org", "JobQueueDB manual", "<p>Welcome.</p>"),
            make_html_page("jobs.org/worker.html", "Worker reference", WORKER_REFERENCE),
            make_html_page("jobs.org/tutorial.html", "Tutorial", tutorial),
            make_html_page("jobs.org/purge.html", "PURGE", "<p>Deletes finished jobs.</p>"),
            make_html_page(
                "jobs.org/faq.html",
                "FAQ",
                "<p>In jobqueue, purge often: purge. Finished jobs never retry.</p>",
            ),
            make_html_page("other.org/purge.html", "PURGE", "<p>Deletes cached files.</p>"),
            make_html_page(
                "jobs.org/_modules/scheduler.html", "Scheduler", "<pre>scheduler scheduler</pre>"
            ),
            make_html_page("jobs.org/cron.html", "Periodic jobs", "<p>Use the scheduler.</p>"),
            make_html_page(
                "jobs.org/log.html",
                "Log",
                f"<h1 id=log>Log</h1><p>Old news.</p><h2 id=history>History</h2>{long_section}"
                "<p>The zeppelin landed.</p>",
            ),
        )
        yield collection
