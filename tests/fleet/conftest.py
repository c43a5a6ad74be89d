from contextlib import ExitStack
from functools import cache

import pytest

from support.fleet import SERVERS, Fleet


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """servers(kind) starts a real server the first time that it is asked for."""
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(SERVERS[kind](tmp_path_factory.mktemp(kind))))


@pytest.fixture
def fleet(request, tmp_path, monkeypatch, servers):
    """Hosts with no remote; or, parametrized indirectly, with one of that kind."""
    kind = getattr(request, "param", None)
    fleet = Fleet(tmp_path, monkeypatch, kind and servers(kind))
    yield fleet
    fleet.close()
