"""Whether the files that a compile read are still as they were."""

import os
from contextlib import chdir, suppress
from typing import Any

from gpucache import _native
from gpucache._core import ffi, lib
from gpucache.warm import Skip
from gpucache.warm.recipes import Recipe


def holds(recipe: Recipe, paths: bytes, directory: str) -> bool:
    """Whether an app in `directory` would be served the entry that has this dependency set."""
    folder = os.path.dirname(dict(recipe.outline).get("name", b""))
    with suppress(OSError), chdir(directory):
        return bool(lib.gc_depset_holds(_native.span(paths), folder, ffi.new("gc_mismatch *")))
    return False


def directory_for(recipe: Recipe, paths: bytes | None) -> str:
    """Where to replay: where the app ran or, failing that, here. Raises Skip."""
    inputs = {label: os.fsdecode(value) for label, value in recipe.outline}
    if "directory" in inputs:
        choices = [inputs["directory"]]
        if not _is_folder(choices[0]) or os.path.realpath(choices[0]) != choices[0]:
            raise Skip("missing-path", choices[0])
    else:
        choices = list(filter(_is_folder, (inputs.get("working-directory", ""), here())))
        choices = choices or ["/"]  # as after sudo, we may be in a folder that is shut to us
    changed = []
    for directory in choices:
        if not paths or holds(recipe, paths, directory):
            return directory
        changed.append(_first_changed(paths, directory))
        if not changed[-1]:
            return directory
    raise Skip("changed-header", changed[0])


def here() -> str:
    with suppress(OSError):
        return os.getcwd()
    return "/"


def _is_folder(path: str) -> bool:
    return os.path.isabs(path) and os.path.isdir(path) and os.access(path, os.X_OK)


def _first_changed(paths: bytes, directory: str) -> str:
    """Only contents count: dates, links and variables differ between machines, and the replay
    records this machine's."""
    reader, dep = ffi.new("gc_reader *", lib.gc_reader_of(_native.span(paths))), ffi.new("gc_dep *")
    while lib.gc_dep_next(reader, dep):
        path = os.path.join(directory, _native.text(dep.path))
        if dep.state == lib.GC_DEP_READ and not _has(path, dep):
            return path
    return ""


def _has(path: str, dep: Any) -> bool:
    if not os.path.isfile(path) or dep.flags & lib.GC_DEP_DATED:
        return os.path.isfile(path)
    with suppress(OSError), open(path, "rb") as file:
        content = file.read(lib.GC_MAX_PAYLOAD)
        return bool(lib.gc_digest_equal(lib.gc_hash(_native.span(content)), dep.digest))
    return False
