"""The certificate authorities that the HTTP client trusts."""

import ssl
from pathlib import Path

import pycurl


def build_trust_options(ca_bundle: str | None) -> dict[int, str | bytes | None]:
    """Return the libcurl options that trust the system's CAs, and those in `ca_bundle`.

    libcurl parses the system's CA file once if that is the only source, and otherwise for every
    connection. Beside `ca_bundle` it therefore gets the system's CA directory, if there is one.
    """
    system = ssl.get_default_verify_paths()
    blob = Path(ca_bundle).expanduser().read_bytes() if ca_bundle else None
    directory = system.capath if blob or not system.cafile else None
    file = None if directory else system.cafile
    if not (file or directory or blob):
        return {}
    return {
        **dict.fromkeys((pycurl.CAINFO, pycurl.PROXY_CAINFO), file),
        **dict.fromkeys((pycurl.CAPATH, pycurl.PROXY_CAPATH), directory),
        **dict.fromkeys((pycurl.CAINFO_BLOB, pycurl.PROXY_CAINFO_BLOB) if blob else (), blob),
    }
