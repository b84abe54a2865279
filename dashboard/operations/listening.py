"""Where a server listens to be reached on IPv4-only, IPv6-only and dual-stack networks alike."""

import socket


def every_address() -> str:
    """`::` takes both families, but cannot be bound where the kernel has IPv6 turned off."""
    return "::" if socket.has_dualstack_ipv6() else "0.0.0.0"
