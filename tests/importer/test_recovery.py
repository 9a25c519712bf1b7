"""Access and usage terms survive recovery from the WARC files alone, or from an export."""

import msgspec
import pytest
from support import Site, search_urls

import dewline

pytestmark = pytest.mark.slow


def get_warc_paths(collection):
    return sorted(collection.data_directory.warc.iterdir())


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A collection whose pages were all indexed, and most of them restricted afterwards."""
    path = tmp_path_factory.mktemp("original")
    names = ["open", "noindex", "banned", "blocked", "unblocked", "staff/", "no-ai"]
    with Site() as site, Site() as intranet:
        settings = f'delay = 0\nworkers = 1\n[site."{intranet.host}"]\nusername = "crawler"'
        (path / "dewline.toml").write_text(settings)
        site.add_page("/", "Home", links=names)
        intranet.add_page("/", "Intranet", "Quince intranet")
        for name in names:
            site.add_page(f"/{name}", name, f"Quince {name}")
        with dewline.open(path) as collection:
            collection.crawl([site.url, intranet.url])
            collection.backup(path.parent / "early-backup")
            site.add_page("/noindex", "noindex", "Quince", headers={"X-Robots-Tag": "noindex"})
            site.set_robots_txt("User-agent: *\nContent-Usage: /no-ai ai-use=n\nDisallow: /banned")
            collection.crawl(recheck=True)
            collection.block(site / "blocked")
            collection.block(site / "unblocked")
            collection.unblock(site / "unblocked")
            collection.add_sources(site / "staff/", private=True)
            collection.site, collection.intranet = site, intranet
            yield collection


def assert_same_terms(recovered, original):
    public_urls = {original.site / name for name in ("open", "unblocked", "no-ai")}
    private_urls = {original.site / "staff/", original.intranet / ""}
    assert set(search_urls(recovered, "quince", private=False, archive=True)) == public_urls
    assert set(search_urls(recovered, "quince", archive=True)) == public_urls | private_urls
    assert recovered.read(original.site / "no-ai").usage == {"ai-input": False}


def test_warc_files_restore_terms(original, collection):
    imported = collection.import_(get_warc_paths(original))

    assert_same_terms(collection, original)
    assert imported.blocks == [f"{original.site.host}/blocked"]


def test_newer_warc_files_restrict_older_backup(original):
    with dewline.open(original.data_directory.path.parent / "early-backup") as backup:
        backup.import_(get_warc_paths(original))

        assert_same_terms(backup, original)


def test_terms_survive_compaction_and_second_recovery(original, collection, tmp_path):
    with dewline.open(original.backup(tmp_path / "copy").path) as copy:
        with get_warc_paths(copy)[0].open("r+b") as file:
            file.truncate(file.seek(0, 2) - 10)  # damages the last record of terms
        assert copy.verify(repair=True).ok
        with dewline.open(tmp_path / "first-recovery") as first_recovery:
            first_recovery.import_(get_warc_paths(copy))
            collection.import_(get_warc_paths(first_recovery))

    assert_same_terms(collection, original)


def test_export_restores_terms(original, collection, tmp_path):
    (tmp_path / "pages.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(original.export()))

    collection.import_(tmp_path / "pages.jsonl")

    assert_same_terms(collection, original)
