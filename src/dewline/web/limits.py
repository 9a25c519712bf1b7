"""Request size limits and per-client rate limits."""

import ipaddress

MAX_URL_LENGTH = 32_768  # bytes of path and query
MAX_QUERY_PARAMETERS = 200
MAX_BODY_SIZE = 2_000_000
MAX_UPLOAD_SIZE = 20_000_000  # for seed lists that the operator uploads
MAX_VISITOR_RESULTS = 100  # per response, for rate-limited clients


def get_client_key(peer: str) -> str:
    """Return the rate-limit key for the IP address `peer`. An IPv6 /64 counts as one client."""
    try:
        address = ipaddress.IPv6Address(peer)
    except ValueError:
        return peer[:50]
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
