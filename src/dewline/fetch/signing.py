"""Web Bot Auth: RFC 9421 request signatures, and the directory that publishes the key."""

import json
import os
from base64 import b64encode, urlsafe_b64encode
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from dewline.errors import DewlineError
from dewline.model.settings import Settings
from dewline.urls.normalize import get_origin, parse_user_url

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

DIRECTORY_PATH = "/.well-known/http-message-signatures-directory"
_DIRECTORY_TYPE = "application/http-message-signatures-directory+json"
REQUEST_SIGNATURE_TTL, DIRECTORY_SIGNATURE_TTL = timedelta(minutes=5), timedelta(days=1)


@dataclass
class _Request:
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    method: str = "GET"


@dataclass
class _Response:
    request: _Request
    url: str
    headers: dict[str, str]
    status_code: int = 200


class Signer:
    def __init__(self, settings: Settings) -> None:
        try:
            from http_message_signatures import HTTPMessageSigner, algorithms
        except ImportError:
            raise DewlineError(
                "signing_key needs an extra: pip install 'dewline[signing]'"
            ) from None
        if not settings.signing_key:
            raise DewlineError("No signing_key is set")
        if not settings.contact:
            raise DewlineError("signing_key needs a contact, so that sites can find who signed")
        self._key = _read_key(Path(settings.signing_key).expanduser())
        self._signer = HTTPMessageSigner(signature_algorithm=algorithms.ED25519)
        self.origin = get_origin(parse_user_url(settings.web.public_url or settings.contact))
        public = _encode_base64url(self._key.public_key().public_bytes_raw())
        self._jwk = {"crv": "Ed25519", "kty": "OKP", "x": public}
        # The key ID is the JWK thumbprint (RFC 7638).
        canonical = json.dumps(self._jwk, separators=(",", ":"), sort_keys=True)
        self.key_id = _encode_base64url(sha256(canonical.encode()).digest())

    def sign_request(self, url: str) -> dict[str, str]:
        request = _Request(url, {"Signature-Agent": f'"{self.origin}"'})
        return self._sign_message(
            request, ("@authority", "signature-agent"), "web-bot-auth", REQUEST_SIGNATURE_TTL
        )

    def build_key_directory(self, authority: str) -> tuple[bytes, dict[str, str]]:
        """Return the signed body and headers of the key directory, for the Host `authority`."""
        body = json.dumps({"keys": [self._jwk | {"kid": self.key_id, "use": "sig"}]}).encode()
        url = parse_user_url(f"{self.origin.partition(':')[0]}://{authority}{DIRECTORY_PATH}")
        headers = {"Content-Type": _DIRECTORY_TYPE, "Cache-Control": "max-age=3600"}
        response = _Response(_Request(url), url, headers)
        tag = "http-message-signatures-directory"
        return body, self._sign_message(
            response, ('"@authority";req',), tag, DIRECTORY_SIGNATURE_TTL
        )

    def _sign_message(
        self,
        message: _Request | _Response,
        covered_components: tuple[str, ...],
        tag: str,
        ttl: timedelta,
    ) -> dict[str, str]:
        now = datetime.now(UTC)
        prepared = self._signer.prepare(
            message,
            key_id=self.key_id,
            created=now,
            expires=now + ttl,
            nonce=b64encode(os.urandom(64)).decode(),
            label="sig1",
            tag=tag,
            covered_component_ids=covered_components,
        )
        self._signer.apply(message, prepared, self._key.sign(prepared.signature_base))
        return message.headers


def _read_key(path: Path) -> Ed25519PrivateKey:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        key = load_pem_private_key(path.read_bytes(), password=None)
    except OSError as error:
        raise DewlineError(f"signing_key {path} cannot be read: {error.strerror}") from None
    except ValueError, TypeError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise DewlineError(
            f"signing_key {path} is not an Ed25519 private key in PEM without a password. "
            "Make one with: openssl genpkey -algorithm ed25519 -out key.pem"
        )
    return key


def _encode_base64url(data: bytes) -> str:
    return urlsafe_b64encode(data).rstrip(b"=").decode()
