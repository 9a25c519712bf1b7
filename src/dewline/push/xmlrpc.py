"""The subset of XML-RPC that weblog pings use."""

from xml.parsers.expat import ExpatError, ParserCreate
from xmlrpc.client import Error, Fault, dumps, loads

from dewline.push.models import Receipt

_METHODS = ("weblogUpdates.ping", "weblogUpdates.extendedPing")
_MALFORMED, _NO_SUCH_METHOD, _BAD_PARAMETERS = -32700, -32601, -32602


class XmlRpcError(Exception):
    """An invalid call. Its arguments are the XML-RPC fault code and message."""


def parse_ping(body: bytes) -> list[str]:
    """Return the site name, the site URL and any further URLs in the XML-RPC call `body`."""
    try:
        _reject_doctype(body)
        values, method = loads(body)
    except ExpatError, Error, ValueError, TypeError, LookupError, ArithmeticError:
        raise XmlRpcError(_MALFORMED, "The body is not an XML-RPC call") from None
    if method not in _METHODS:
        raise XmlRpcError(_NO_SUCH_METHOD, f"The method must be one of {', '.join(_METHODS)}")
    texts = [value for value in values[:4] if isinstance(value, str)]
    if len(texts) < 2 or len(texts) < len(values[:4]):
        raise XmlRpcError(_BAD_PARAMETERS, "The site name and URL must be strings")
    # Some clients send a category where others send a URL.
    return [*texts[:2], *(text for text in texts[2:] if text.strip().startswith("http"))]


def encode_response(receipt: Receipt) -> str:
    return dumps(({"flerror": not receipt.ok, "message": receipt.message},), methodresponse=True)


def encode_fault(error: XmlRpcError) -> str:
    return dumps(Fault(*error.args), methodresponse=True)


def _reject_doctype(body: bytes) -> None:
    """Raise if `body` has a DOCTYPE, which rules out entity expansion and external entities."""

    def raise_fault(*_: object) -> None:
        raise XmlRpcError(_MALFORMED, "The call must not contain a DOCTYPE")

    parser = ParserCreate()
    parser.StartDoctypeDeclHandler = raise_fault
    parser.Parse(body, True)
