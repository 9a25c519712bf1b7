"""What a backup holds, who can read it, and where it opens."""

import os
import subprocess

import pytest
import trustme
from support import rerun_in_namespace, search_urls

import dewline


@pytest.fixture
def permissive_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def import_page(collection, tmp_path):
    path = tmp_path / "pages.jsonl"
    path.write_text('{"url": "http://localhost/pears", "text": "Conference pears"}')
    collection.import_(path)


def is_owner_only(path):
    return not path.stat().st_mode & 0o077


def test_data_directory_and_backup_are_owner_only(permissive_umask, collection, tmp_path):
    import_page(collection, tmp_path)
    collection.backup(tmp_path / "backup")

    assert is_owner_only(collection.data_directory.path)
    assert all(map(is_owner_only, [tmp_path / "backup", *(tmp_path / "backup").rglob("*")]))


def test_shared_directory_keeps_its_mode_and_hides_the_collection(permissive_umask, tmp_path):
    shared_directory = tmp_path / "shared"
    shared_directory.mkdir()
    (shared_directory / "notes.txt").touch()
    with dewline.open(shared_directory) as collection:
        import_page(collection, tmp_path)
        collection.rebuild()

    readable = {path.name for path in shared_directory.iterdir() if not is_owner_only(path)}
    assert readable <= {"notes.txt", "FORMAT"}
    assert not is_owner_only(shared_directory)


def test_backup_holds_the_files_that_settings_name(open_collection, data_directory, tmp_path):
    certificate = trustme.CA().cert_pem.bytes()
    (tmp_path / "ca.pem").write_bytes(certificate)
    collection = open_collection(f'ca_bundle = "{tmp_path}/ca.pem"\nsigning_key = "key.pem"')
    (data_directory / "key.pem").write_text("key")
    import_page(collection, tmp_path)

    collection.backup(tmp_path / "backup")
    (tmp_path / "ca.pem").unlink()

    with dewline.open(tmp_path / "backup") as backup:
        assert (tmp_path / backup.settings.ca_bundle).read_bytes() == certificate
        assert backup.settings.signing_key == str(tmp_path / "backup" / "key.pem")
    assert (tmp_path / "backup" / "key.pem").read_text() == "key"


def test_backup_opens_on_read_only_mount(request, collection, tmp_path):
    if not rerun_in_namespace(request, "mount"):
        return
    import_page(collection, tmp_path)
    path = collection.backup(tmp_path / "backup").path
    subprocess.run(["mount", "--bind", "-o", "ro", path, path], check=True)

    with dewline.open(path) as backup:
        assert search_urls(backup, "pears") == ["http://localhost/pears"]
        assert backup.read("localhost/pears").text == "Conference pears"
        assert backup.trends().items == []
        assert backup.status().indexed == len(list(backup.export())) == 1
        assert backup.verify().problems == []
        assert backup.backup(tmp_path / "restored").pages == 1
        with pytest.raises(dewline.DewlineError, match="read-only"):
            backup.block("localhost")
