"""nvvm_calls.py LIBRARY PROGRAMS: see support/client.py.

A program has options, modules (text), and optionally `lazy` (paths), `verify` and `after`."""

import ctypes
import os
import sys

sys.path.insert(0, os.path.dirname(__file__))
from common import lib, main, metered, output, strings


def outputs(handle):
    return {kind: output(handle, f"nvvmGet{kind}") for kind in ("ProgramLog", "CompiledResult")}


def observe(program):
    handle, options = ctypes.c_void_p(), program["options"]
    seen = {"create": lib.nvvmCreateProgram(ctypes.byref(handle)), "add": []}
    for data in map(str.encode, program["modules"]):
        seen["add"].append(
            lib.nvvmAddModuleToProgram(handle, data, ctypes.c_size_t(len(data)), b"m")
        )
    for path in program.get("lazy", []):
        with open(path, "rb") as file:
            data = file.read()
        size = ctypes.c_size_t(len(data))
        seen["add"].append(lib.nvvmLazyAddModuleToProgram(handle, data, size, None))
    if program.get("verify", True):
        code = metered(lib.nvvmVerifyProgram, handle, len(options), strings(options))
        seen["verify"] = [code, outputs(handle)]
    seen["code"] = metered(lib.nvvmCompileProgram, handle, len(options), strings(options))
    seen.update(outputs(handle))
    exec(program.get("after", ""), {**globals(), "handle": handle, "seen": seen})
    seen["destroy"] = lib.nvvmDestroyProgram(ctypes.byref(handle))
    return seen


main(observe)
