"""The SSRF guard: which IP addresses the crawler may connect to."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_IPV4_EMBEDDING_NETWORKS = (ip_network("64:ff9b::/96"), ip_network("::/96"))
_NON_GLOBAL_NETWORKS = (
    ip_network("fec0::/10"),
    ip_network("64:ff9b:1::/48"),
    ip_network("192.0.0.0/24"),
)


def check_ip_address(ip_text: str, *, is_source_host: bool, allow_private: bool) -> str | None:
    """Return why the IP address is forbidden, or None. A source's host may be private."""
    ip = _unwrap_ipv4(ip_address(ip_text))
    if ip.is_multicast:
        return f"{ip_text} is a multicast address"
    if allow_private:
        return None
    if ip.is_link_local:
        return f"{ip_text} is a link-local address, which needs --allow-private"
    if is_source_host or (
        ip.is_global and not any(ip in network for network in _NON_GLOBAL_NETWORKS)
    ):
        return None
    return f"{ip_text} is a private address; add its host as a source, or use --allow-private"


def _unwrap_ipv4(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Return the IPv4 address embedded in `ip`, or `ip` itself if there is none."""
    if isinstance(ip, IPv4Address) or ip.is_loopback:
        return ip
    if any(ip in network for network in _IPV4_EMBEDDING_NETWORKS):
        return IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour or ip
