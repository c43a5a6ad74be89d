"""Jobs for tests/clients/nvjitlink_calls.py."""

from support import nvidia
from support.client import MeteredClient


def ptx(name="k", value=1, calls=""):
    """A kernel, which may call a function that it does not define."""
    return (
        ".version 8.0\n.target sm_80\n.address_size 64\n"
        + (f".extern .func {calls}();\n" if calls else "")
        + f".visible .entry {name}(.param .u64 y) {{\n.reg .b64 %a;\nld.param.u64 %a, [y];\n"
        + (f"call {calls}, ();\n" if calls else "")
        + f"st.global.u32 [%a], {value};\nret;\n}}\n"
    )


def link(*paths, kind="ptx", way="data", options=(), **more):
    inputs = [[kind, str(path), way] for path in paths]
    return {"options": ["-arch=sm_80", *options], "inputs": inputs, **more}


class NvJitLink(MeteredClient):
    script = "nvjitlink_calls.py"
    libraries = nvidia.NVJITLINK
