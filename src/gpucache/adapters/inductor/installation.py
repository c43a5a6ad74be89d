"""What torch's adapters share: the installed torch, its folders, and the name being compiled."""

import inspect
import os
import re
import sys
import sysconfig
from typing import Any

from ..request import Request
from ..seams import value_at

API = "inductor"
# Threads that build a graph's kernels can't ask torch which function that graph is for.
_latest_name = "graph"
# The cache folders of the hosts whose graphs were loaded here.
_writers_folders: set[str] = set()


def torch() -> Any:
    return sys.modules["torch"]


def caches_are_off() -> bool:
    return bool(value_at("torch._inductor.config:force_disable_caches"))


def new_request(sort: str, name: str) -> Request:
    request = Request(API, sort, name)
    request.add("compiler", torch().version.git_version, shown=torch().__version__)
    request.add("version", torch().__version__)
    request.describe(compiler=f"torch {torch().__version__}")
    return request


def function_name() -> str:
    """Returns the name of the function that Dynamo is compiling, or last compiled."""
    global _latest_name
    if traced := getattr(torch()._guards.TracingContext.try_get(), "traced_code", None):
        # A wrapper, which takes *args, says less than the function inside it. Dynamo lists the
        # outermost function first, and then each of the others as it returns.
        inwards = traced[0], *reversed(traced)
        code = next((c for c in inwards if not c.co_flags & inspect.CO_VARARGS), traced[0])
        name = getattr(code, "co_qualname", code.co_name)
        _latest_name = name.rpartition("<locals>.")[2]
    return _latest_name


def settle_ptxas() -> None:
    """Points Triton at torch's own ptxas, as torch does when it first builds a kernel itself.

    Whether it has done so depends on a race with its workers, and after a hit it never does. The
    kernels that it compiles later, to tune a graph, would then differ from host to host."""
    tasks = sys.modules.get("torch._inductor.runtime.compile_tasks")
    getattr(tasks, "_set_triton_ptxas_path", lambda: None)()


def cache_folder() -> str:
    return str(sys.modules["torch._inductor.runtime.cache_dir_utils"].cache_dir())


def note_writers_folder(folder: str) -> None:
    _writers_folders.add(folder)


def in_own_folder(path: str) -> str:
    """Moves a path that came in another host's graph from that host's cache folder to ours."""
    own = cache_folder()
    folders = [folder for folder in (own, *_writers_folders) if path.startswith(folder + "/")]
    return own + path[len(max(folders, key=len)) :] if folders else path


def without_installed_paths(text: str) -> str:
    folders = {
        "<torch>": os.path.dirname(torch().__file__),
        "<python-include>": sysconfig.get_path("include"),
        "<python-lib>": sysconfig.get_config_var("LIBDIR"),
        "<prefix>": sys.prefix if sys.prefix != "/usr" else None,
    }
    for name, folder in folders.items():
        text = re.sub(re.escape(folder) + r"(?![\w.-])", name, text) if folder else text
    return text
