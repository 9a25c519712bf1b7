"""The command protocol, and commands that are executed while no crawler runs."""

import pickle

import msgspec
import pytest

from dewline.errors import BusyError, DewlineError
from dewline.ipc.protocol import RequestCodec, encode_error, encode_result, get_result_type
from dewline.model.settings import Settings
from dewline.model.sources import Source, SourceRequest
from dewline.store.data_directory import DataDirectory
from dewline.writer.client import open_session
from dewline.writer.commands import CODEC, AddSources, Command, RemoveAlert, RereadRobots
from dewline.writer.handlers import HANDLERS, execute_command


@pytest.mark.parametrize("command_type", Command.__subclasses__())
def test_every_command_has_a_handler_and_a_decodable_result(command_type):
    command = command_type(*[None] * len(command_type.__struct_fields__))
    assert command_type in HANDLERS
    assert msgspec.msgpack.Decoder(get_result_type(command))


def test_command_and_result_keep_their_types():
    command = AddSources([SourceRequest(url="https://example.org/", tags=("a",))])
    result = [Source(url="https://example.org/", tags=("a",))]
    assert CODEC.decode_request(CODEC.encode_request(command)) == command
    assert CODEC.decode_response(command, encode_result(result)) == result


def test_error_keeps_its_class_and_message():
    with pytest.raises(BusyError, match=r"^in use$"):
        CODEC.decode_response(RemoveAlert(1), encode_error(BusyError("in use")))


@pytest.mark.parametrize(
    "data",
    [RequestCodec(Command, 99, "").encode_request(RemoveAlert(1)), pickle.dumps(print), b""],
    ids=["other version", "pickle", "empty"],
)
def test_request_of_another_version_is_rejected(data):
    with pytest.raises(DewlineError, match="another version"):
        CODEC.decode_request(data)


def test_robots_request_after_a_kill_is_kept_for_the_next_crawl(tmp_path):
    with open_session(DataDirectory(tmp_path), Settings()) as session:
        session.database.set_meta("crawling", 1)  # as a killed crawler leaves it
        session.frontier.hosts.get_or_create("https://example.org").robots_at = 1e9

        assert execute_command(session, RereadRobots("https://example.org/")).ok
        assert session.database.db.execute("SELECT count(*) FROM robots_requests").fetchone() == (
            1,
        )
