from dewline.reports import queries
from dewline.reports.queries import QueryCount, build_query_report, log_query
from dewline.store.data_directory import DataDirectory


def test_query_stops_being_unanswered_once_it_finds_a_page(tmp_path):
    directory = DataDirectory(tmp_path)
    log_query(directory, "Dark  Mode", is_answered=False)
    log_query(directory, "dark mode", is_answered=True)
    log_query(directory, "zzyzx", is_answered=False)
    report = build_query_report(directory, 10, enabled=True)
    assert report.popular == [QueryCount("dark mode", 2), QueryCount("zzyzx", 1)]
    assert report.unanswered == [QueryCount("zzyzx", 1)]


def test_full_log_evicts_rare_queries(tmp_path, monkeypatch):
    monkeypatch.setattr(queries, "MAX_LOGGED_QUERIES", 10)
    directory = DataDirectory(tmp_path)
    for query in ["common", "common", *map(str, range(20))]:
        log_query(directory, query, is_answered=True)
    popular = build_query_report(directory, 100, enabled=True).popular
    assert (len(popular), popular[0].query) == (10, "common")
