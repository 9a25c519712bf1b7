"""Versioned requests and responses between processes that may run different releases."""

from types import get_original_bases
from typing import Any, Union, cast, get_args

import msgspec
from msgspec import Raw, Struct

from dewline import errors
from dewline.errors import DewlineError, UsageError

_ERROR_TYPES = {
    name: value
    for name, value in vars(errors).items()
    if isinstance(value, type) and issubclass(value, DewlineError)
}


class _Request(Struct, array_like=True):
    version: int
    body: Raw


class _Response(Struct, array_like=True):
    error: tuple[str, str] | None  # the exception's class name and message
    result: Raw


def get_result_type(request: Struct) -> Any:
    """Return `T` for an instance of a class that is declared as `class Name(Base[T])`."""
    return get_args(get_original_bases(type(request))[0])[0]


class RequestCodec[Base: Struct]:
    """Encodes the subclasses of the tagged, generic struct `base`, as protocol `version`.

    `mismatch_message` is the error that a request of another version gets.
    """

    def __init__(self, base: type[Base], version: int, mismatch_message: str) -> None:
        self._base, self._version, self._mismatch_message = base, version, mismatch_message
        self._decoder: msgspec.msgpack.Decoder[Base] | None = None

    def encode_request(self, request: Base) -> bytes:
        try:
            body = msgspec.msgpack.encode(request)
        except (OverflowError, UnicodeError) as error:
            raise UsageError(f"{type(request).__name__} has an invalid value: {error}") from None
        return msgspec.msgpack.encode(_Request(self._version, Raw(body)))

    def decode_request(self, data: bytes) -> Base:
        """Raise DewlineError if `data` is of another version, or not a request at all."""
        if self._decoder is None:
            union = cast(Any, Union)[tuple(self._base.__subclasses__())]
            self._decoder = msgspec.msgpack.Decoder(union)
        try:
            request = msgspec.msgpack.decode(data, type=_Request)
            if request.version == self._version:
                return self._decoder.decode(request.body)
            detail = f"protocol {self._version}, not {request.version}"
        except msgspec.DecodeError as error:
            detail = str(error)
        raise DewlineError(f"{self._mismatch_message} ({detail})")

    def decode_response(self, request: Base, data: bytes) -> Any:
        """Return the result of `request`, or raise the error that `data` holds."""
        try:
            return decode_result(data, get_result_type(request))
        except msgspec.DecodeError as error:
            raise DewlineError(f"{self._mismatch_message} ({error})") from None


def decode_result(data: bytes, result_type: Any) -> Any:
    """Return the result from `encode_result`, or raise the error from `encode_error`."""
    response = msgspec.msgpack.decode(data, type=_Response)
    if response.error:
        name, message = response.error
        raise _ERROR_TYPES.get(name, DewlineError)(message)
    return msgspec.msgpack.decode(response.result, type=result_type)


def encode_result(result: object) -> bytes:
    return msgspec.msgpack.encode((None, result))


def encode_error(error: DewlineError) -> bytes:
    name = next(cls.__name__ for cls in type(error).__mro__ if cls.__name__ in _ERROR_TYPES)
    return msgspec.msgpack.encode(((name, str(error)), None))
