"""Dewline deletes only the files that it created."""

import pytest

import dewline


def create_file(path):
    path.parent.mkdir(parents=True)
    path.write_text("sample,mass\n")
    return path


def test_rebuild_keeps_other_files_in_derived(data_directory):
    user_file = create_file(data_directory / "derived" / "results" / "a.csv")
    with dewline.open(data_directory) as collection:
        collection.create()
        collection.rebuild()

    assert user_file.read_text() == "sample,mass\n"


def test_directory_with_conflicting_name_is_refused(data_directory):
    user_file = create_file(data_directory / "derived" / "index" / "a.csv")

    with pytest.raises(dewline.DewlineError, match="would overwrite"):
        dewline.open(data_directory).create()

    assert user_file.exists()
