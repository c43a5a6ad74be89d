"""A short cut for the plainest GET, which a prefetch makes by the hundred.

There http.client takes a third of the agent's time, much of it to parse headers as an email's.
This takes only a 200 or a 404 of a stated length, and leaves every other answer to it."""

import re
import socket

_FIRST_READ, _CHUNK = 1 << 16, 1 << 20
_HEAD = re.compile(rb"HTTP/1\.1 (200|404)(?: [ -~]*)?\r\n((?:[\w-]+:[\t -~]*\r\n)*)\r\n")
_FRAMING = re.compile(rb"(?m)^(content-length|transfer-encoding|connection):(.*)")


class NotPlain(Exception):
    """The connection is of no further use."""


def get(connection: socket.socket, request: bytes, limit: int) -> tuple[bytes | None, bool]:
    """The object or None, and whether the connection stays open.

    Raises ConnectionError if the answer breaks off."""
    connection.sendall(request)
    start = _receive(connection, _FIRST_READ)
    if not (head := _HEAD.match(start)):
        raise NotPlain
    pairs = _FRAMING.findall(head[2].lower())
    framing = {name: value.strip() for name, value in pairs}
    digits, body = framing.get(b"content-length", b""), start[head.end() :]
    if len(framing) < len(pairs) or b"transfer-encoding" in framing:
        raise NotPlain
    if not (digits.isdigit() and len(digits) < 20 and len(body) <= int(digits) <= limit):
        raise NotPlain
    parts, left = [body], int(digits) - len(body)
    while left:
        parts.append(_receive(connection, min(left, _CHUNK)))
        left -= len(parts[-1])
    stays_open = b"close" not in framing.get(b"connection", b"")
    return b"".join(parts) if head[1] == b"200" else None, stays_open


def _receive(connection: socket.socket, size: int) -> bytes:
    if data := connection.recv(size):
        return data
    raise ConnectionError
