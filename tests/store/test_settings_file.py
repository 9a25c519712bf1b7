import pytest

from dewline.errors import UsageError
from dewline.store.data_directory import DataDirectory
from dewline.store.settings_file import SettingsWatcher, edit_settings


@pytest.fixture
def directory(tmp_path):
    return DataDirectory(tmp_path)


def create_watcher(directory, **overrides):
    return SettingsWatcher(directory, overrides, lambda settings: None)


def test_edit_keeps_comments_and_other_entries(directory):
    directory.settings_file.write_text('# Mine\ndelay = "2s"  # slow\n\n[web]\nname = "A"\n')
    edit_settings(directory, {("contact",): "https://example.org/bot", ("web", "name"): None})
    assert '# Mine\ndelay = "2s"  # slow' in directory.settings_file.read_text()
    settings = directory.load_settings()
    assert (settings.contact, settings.web.name) == ("https://example.org/bot", "Dewline")


@pytest.mark.parametrize(
    "table",
    [
        '[site."www.example.org"]\nusername = "me"',
        '[site]\n"https://example.org/" = { username = "me" }',
        'site."example.org".username = "me"',
    ],
)
def test_edit_extends_the_table_that_applies_to_the_host(directory, table):
    directory.settings_file.write_text(table)
    edit_settings(directory, {("site", "example.org:8443", "delay"): "5s"})
    site = directory.load_settings().get_site("example.org:8443")
    assert (site.username, site.delay) == ("me", 5)


def test_edit_keeps_a_file_with_passwords_private(directory):
    directory.settings_file.touch(0o600)
    edit_settings(directory, {("delay",): "5s"})
    assert directory.settings_file.stat().st_mode & 0o077 == 0


def test_invalid_edit_is_not_written(directory):
    with pytest.raises(UsageError, match="delay"):
        edit_settings(directory, {("delay",): "soon"})
    assert not directory.settings_file.exists()


def test_overrides_outrank_the_reloaded_file(directory):
    watcher = create_watcher(directory, delay=0, web={"cors": ["*"]})
    directory.settings_file.write_text('delay = 9\n[web]\nname = "New"')
    assert watcher.poll(immediately=True)
    web = watcher.settings.web
    assert (watcher.settings.delay, web.cors, web.name) == (0, ("*",), "New")


def test_file_that_is_being_saved_is_not_applied(directory):
    directory.settings_file.write_text("delay = 9")
    watcher = create_watcher(directory)
    directory.settings_file.write_text("")
    assert not watcher.poll()


def test_invalid_file_keeps_the_previous_settings(directory):
    directory.settings_file.write_text("delay = 9")
    watcher = create_watcher(directory)
    directory.settings_file.write_text("dealy = 1")
    assert not watcher.poll(immediately=True)
    assert watcher.settings.delay == 9
    assert "dealy" in watcher.error
