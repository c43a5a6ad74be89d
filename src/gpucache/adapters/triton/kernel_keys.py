"""Makes a kernel's key from Triton's own, and from what that leaves out."""

import base64
import functools
import hashlib
import inspect
import sys
from collections.abc import Iterator
from typing import Any

from .. import bridge, copies
from ..request import Request
from ..seams import Call
from .installation import triton_key
from .own_files import triton
from .references import References

_SHOWN_OPTIONS = ("num_warps", "num_ctas", "num_stages", "maxnreg", "debug", "enable_fp_fusion")


def hash_of(folder_name: str) -> str:
    """Returns Triton's hash of a kernel, given the name of its folder."""
    return base64.b32decode(folder_name + "=" * (-len(folder_name) % 8)).hex()


def add_inputs(request: Request, compile: Call, target: Any, own_hash: str) -> None:
    source, references = compile["src"], References()
    code = references.text(getattr(source, "fn", None))
    if target.backend == "cuda":
        request.add("key", f"{_without_ptxas_version(compile, target, own_hash)} {code}")
        request.show("architecture", target.arch)
        request.add("ptxas", _ptxas_id(_ptxas(target.arch).path), shown=_ptxas(target.arch).version)
    else:
        request.add("key", f"{own_hash} {code}")
    request.add("binary-only", triton().knobs.compilation.store_binary_only)
    for path, value in getattr(source, "constants", {}).items():
        name = source.fn.arg_names[path[0]] + "".join(f"[{index}]" for index in path[1:])
        request.show("constant", f"{name}={references.text(value)}")
    for text in sorted(references.globals):
        request.show("global", text)


def _without_ptxas_version(compile: Call, target: Any, own_hash: str) -> str:
    """Triton asks for that version once, and goes on using it after torch has switched to another
    ptxas. So one kernel has one hash in torch's workers and another in their parent."""
    source, backend = compile["src"], triton().compiler.make_backend(target)
    if isinstance(source, str):
        return own_hash
    options = backend.parse_options(dict(compile["options"] or {}, **source.parse_options()))
    variables = compile.get("_env_vars")
    if variables is None:
        variables = triton()._C.libtriton.get_cache_invalidating_env_vars()
    before, after = (
        f"{triton_key()}-{source.hash()}",
        f"{options.hash()}-{sorted(variables.items())}",
    )
    # A release that makes its hash in another way keeps all of it.
    whole = f"{before}-{backend.hash()}-{after}"
    return (
        f"{before}-{after}" if hashlib.sha256(whole.encode()).hexdigest() == own_hash else own_hash
    )


def _ptxas(arch: int) -> Any:
    find = sys.modules["triton.backends.nvidia.compiler"].get_ptxas
    return find(arch) if inspect.signature(find).parameters else find()


@functools.cache
def _ptxas_id(path: str) -> str:
    try:
        return bridge.library_id(path)
    except OSError:  # a script in front of the real one
        return f"{copies.read(path)!r} {triton().knobs.nvidia.ptxas.version}"


def key_parts(source: Any, metadata: dict[str, Any]) -> Iterator[tuple[str, object, object]]:
    if kernel := getattr(source, "fn", None):
        yield "source", kernel.cache_key + References().text(kernel), ""
        for name, kind in source.signature.items():
            yield "argument", f"{name}={kind}", f"{name}={kind}"
    for name, value in metadata.items():
        if name in _SHOWN_OPTIONS or name.isupper():
            yield "variable" if name.isupper() else "option", f"{name}={value}", f"{name}={value}"
