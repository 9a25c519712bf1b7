from dewline.model.units import to_datetime
from dewline.rate_limit import ClientRateLimiter
from dewline.reports.status import Minute
from dewline.web.limits import get_client_key
from dewline.web.views import svg
from dewline.web.views.markdown import fold_unchanged_runs, render_markdown
from dewline.web.views.time_buckets import TIME_RANGES, aggregate_activity


def test_rate_limiter_allows_a_burst_then_a_steady_rate():
    limiter = ClientRateLimiter(60, burst=3)
    assert [limiter.try_acquire("ann", now=0) for _ in range(5)] == [0, 0, 0, 1, 1]
    assert limiter.try_acquire("bob", now=0) == 0
    assert [limiter.try_acquire("ann", now=1), limiter.try_acquire("ann", now=1)] == [0, 1]
    assert [limiter.try_acquire("ann", now=1000, cost=3), limiter.try_acquire("ann", now=1000)] == [
        0,
        1,
    ]


def test_ipv6_addresses_in_one_subnet_share_a_client_key():
    assert (
        get_client_key("2001:db8::1")
        == get_client_key("2001:db8::ffff")
        != get_client_key("2001:db8:1::1")
    )
    assert get_client_key("::ffff:192.0.2.1") == get_client_key("192.0.2.1")


def test_idle_minutes_carry_the_queue_length_forward():
    minutes = [
        Minute(to_datetime(60 * n), 9, 5, 1, 2, 1, 0, queued) for n, queued in ((11, 40), (13, 7))
    ]
    series = aggregate_activity(minutes, TIME_RANGES["15m"], now=14 * 60, queued=3)
    assert series.new[-5:] == [0, 5, 0, 5, 0]
    assert series.queued[-5:] == [0, 40, 40, 7, 3]


def test_totals_are_resampled_and_axis_maxima_are_round():
    days = [to_datetime(86400 * day) for day in (0, 1, 4)]
    assert svg.resample_totals(days, [10, 20, 50]) == [0, 10, 20, 20, 20, 50]
    assert [svg.compute_axis_maximum(values) for values in ([], [7], [12], [4100])] == [
        1,
        8,
        20,
        5000,
    ]


def test_long_unchanged_diff_runs_are_folded_losslessly():
    parts = [("same", "word " * 500), ("added", "new"), ("same", " word" * 20)]
    runs = fold_unchanged_runs(parts)
    assert [mark for mark, text in runs if text] == ["folded", "same", "added", "same"]
    assert "".join(text for _, text in runs) == "".join(text for _, text in parts)


def test_markdown_rendering_drops_html_and_non_http_links():
    rendered = render_markdown(
        "<iframe src=x>\n\n[a](/admin) [b](data:text/html,x) ![<b>](http://x.example/)"
    )
    assert not any(tag in rendered for tag in ("<iframe", "<a", "<img", "<b>"))
