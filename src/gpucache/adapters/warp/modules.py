"""Caches Warp's modules. An entry holds the binary, its metadata and the generated source."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from .. import copies, machine
from ..faults import Bypass, guard
from ..request import Request
from ..seams import Call, Patches
from . import constants
from .installation import new_request, warp

patches = Patches(constants.patches)
_MODULE = "warp._src.context:Module"
patches.need(f"{_MODULE}._get_compile_arch")
patches.need(
    *(
        f"{_MODULE}.{name}"
        for name in ("resolve_options", "get_module_hash", "get_module_identifier")
    ),
    *(f"{_MODULE}._get_{name}" for name in ("compile_output_name", "meta_name")),
    parameters=("block_dim",),
)
_INCLUDE = re.compile(rb"(?:^|\*/)[ \t]*#[ \t]*(?:include|import|embed)(.*)|__has_include", re.M)
_INCLUDE_FLAGS = ("-I", "-i", "--include", "--imacros", "--sysroot", "@")


class _Files:
    """Where a call of Module._compile puts its results, worked out as that function does."""

    def __init__(self, call: Call) -> None:
        module, device, config = call["self"], call["device"], warp().config
        self.options = call["options"] or module.resolve_options(config)
        size = {"block_dim": self.options["block_dim"]}
        self.arch = call["output_arch"] or module._get_compile_arch(device)
        stem = module.get_module_identifier(**size)
        self.folder = os.fspath(call["output_dir"] or os.path.join(config.kernel_cache_dir, stem))
        suffix = (self.arch and config.cuda_arch_suffix) or ""
        self.binary = call["output_name"] or module._get_compile_output_name(
            device, self.arch, suffix, call["use_ptx"], **size
        )
        # The binary is last, since Warp takes it as the sign that the others are there.
        source = stem + (".cu" if self.arch else ".cpp")
        self.names = source, module._get_meta_name(**size), self.binary
        self.path = os.path.join(self.folder, self.binary)

    def read(self, folder: str) -> dict[str, bytes]:
        return {name: copies.read(os.path.join(folder, name)) for name in self.names}


def _add_inputs(request: Request, module: Any, files: _Files) -> None:
    options = files.options
    if options["strip_hash"] or options != module.resolve_options(
        warp().config, options["block_dim"]
    ):
        raise Bypass("framework-cache-off", "the module's hash does not cover its options")
    if options.get("verify_autograd_array_access") or options.get("compile_time_trace"):
        raise Bypass("framework-debugging", "the module is verified or traced as it compiles")
    if options.get("extra_cuda_include_dirs" if files.arch else "extra_cpu_include_dirs"):
        raise Bypass("untracked-input", "the module has include folders of its own")
    flags = "" if files.arch else options.get("cpu_compiler_flags") or ""
    if any(flag.startswith(_INCLUDE_FLAGS) for flag in flags.split()):
        raise Bypass("untracked-input", "cpu_compiler_flags names files")
    # Warp's file names have only 28 bits of this.
    own_hash = module.get_module_hash(options["block_dim"])
    kernels = module.hashers[options["block_dim"]].unique_kernels
    request.add("key", own_hash + b"".join(constants.digests(kernels)))
    request.add("file", files.binary, shown=files.binary.partition(".")[2])
    if files.arch:
        request.describe(target=f"sm_{files.arch}")
        request.show("architecture", f"{files.arch}{warp().config.cuda_arch_suffix or ''}")
    else:
        request.describe(target=os.uname().machine)
        machine.add_cpu(request)


def _foreign_include(source: bytes) -> str | None:
    """Returns the first directive that reads a file other than Warp's own headers.

    A check on a miss is enough: the directive is in the key, and such a key is never stored."""
    own = os.listdir(os.fsencode(os.path.join(os.path.dirname(warp().__file__), "native")))
    for directive in _INCLUDE.finditer(source.replace(b"\\\n", b"")):
        name = re.match(rb'\s*["<](.*?)[">]', directive[1] or b"")
        if not name or name[1] not in own:
            return directive[0].decode(errors="replace").strip()
    return None


def _key_parts(module: Any, files: _Files) -> Iterator[tuple[str, object, object]]:
    kernels = module.hashers[files.options["block_dim"]].unique_kernels
    for key, digest in zip(sorted(kernels), constants.digests(kernels), strict=True):
        yield "kernel", key + digest, kernels[key].key
    for name, value in files.options.items():
        yield "option", f"{name}={value}", f"{name}={value}"


@patches.wrap(
    f"{_MODULE}._compile",
    *("device", "output_dir", "output_name", "output_arch", "use_ptx", "options"),
)
def _compile(call: Call) -> Any:
    module, request = call["self"], None
    with ExitStack() as stack:
        with guard("warp", module.name):
            started = stack.enter_context(new_request("module", module.name))
            files = _Files(call)
            _add_inputs(started, module, files)
            if outputs := started.begin(host_code=not files.arch):
                copies.set_mark(files.path)
                copies.restore(files.folder, {name: outputs[name] for name in files.names})
                started.served()
            else:
                request = started
        if not request:
            return call()
        # Warp never replaces a file, and removing one could fail a process about to load it.
        replaces = os.path.exists(files.path) and not copies.is_usable(files.path)
        folder = files.folder
        if replaces:
            folder = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "module")
        stack.callback(request.abandon, "compile-failed")
        compiled = call.replacing(output_dir=folder)
        if not compiled:
            request.abandon("framework-cache")
            return compiled
        with guard("warp", module.name), request:
            outputs = files.read(folder)
            copies.restore(files.folder, outputs)
            if directive := _foreign_include(outputs[files.names[0]]):
                request.abandon("untracked-input", f"the module has {directive}")
            request.explain_key(_key_parts(module, files))
            copies.set_mark(files.path, request.commit(outputs))
        return compiled
