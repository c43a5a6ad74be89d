"""The ways in which a remote is broken."""

from contextlib import contextmanager

from support.fleet import Relay, free_port

OUTAGES = ["refuses", "stalls", "drips", "403", "500"]


def answering(status):
    return lambda _: (
        f"HTTP/1.1 {status} No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode()
    )


@contextmanager
def outage(fleet, fault):
    """Gives a host whose remote has that fault, and the relay that counts its requests."""
    with Relay(fleet.server.port, drip=3 * (fault == "drips")) as relay:
        if fault != "drips":
            relay.intercept = (lambda _: b"") if fault == "stalls" else answering(fault)
        port = free_port() if fault == "refuses" else relay.port
        yield fleet.host(fleet.through(port), remote_timeout="300ms"), relay
