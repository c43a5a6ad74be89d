from contextlib import nullcontext
from pathlib import Path

import pytest

from support.box import CLIENTS
from support.fleet import SERVERS, Fleet


@pytest.fixture
def fleet(request, tmp_path, monkeypatch):
    """Hosts with no remote; or, parametrized indirectly, with one of that kind."""
    kind = getattr(request, "param", None)
    (tmp_path / "server").mkdir()
    with SERVERS[kind](tmp_path / "server") if kind else nullcontext() as server:
        fleet = Fleet(tmp_path, monkeypatch, server)
        yield fleet
        fleet.close()


@pytest.fixture
def driver(cc):
    """driver(release) gives the variables under which libcuda is that release of the double."""

    def variables(release="580.1.2", target="sm_90"):
        flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", f'-DDATE="{release:<19}"', "-ldl"]
        source = Path(__file__).with_name("whole_driver.c")
        built = cc(source, f"-I{CLIENTS}", *flags, name=f"libcuda.so.{release}")
        if not built.with_name("libcuda.so.1").exists():
            built.with_name("libcuda.so.1").symlink_to(built.name)
        return {"LD_LIBRARY_PATH": built.parent, "FAKE_TARGET": target}

    return variables
