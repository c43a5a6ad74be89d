"""An edit to the code behind an op is never answered with a graph that was traced before it."""

import subprocess

from support import builds
from support.frameworks import APPS

APP = "custom_ops_app.py"


def cpp_op(python, power):
    def build(folder):
        [torch] = python.parents[1].glob("lib/*/site-packages/torch")
        flags = "-std=c++20", "-shared", "-fPIC", f"-I{torch}/include", f"-DPOWER={power}"
        libraries = f"-L{torch}/lib", "-ltorch_cpu", "-lc10"
        source = APPS / "composite_op.cpp"
        subprocess.run(["c++", *flags, source, *libraries, "-o", folder / "op.so"], check=True)

    return builds.once((python, power), build) / "op.so"


def test_every_way_of_defining_an_op_hits_until_its_code_changes(hosts):
    def run(host, power):
        return host.app(APP, cpp_op(hosts.python, power), env={"POWER": power})

    first = hosts()
    cold = run(first, 2)
    assert (cold["wrong"], cold["traced"]) == ([], cold["all"])
    second = hosts()
    warm = run(second, 2)
    # That module loads only during the compile, so its code can't be in the key.
    unknown = ["late_import", *(name for name in cold["all"] if name.startswith("unknown_"))]
    assert (warm["wrong"], warm["traced"]) == ([], unknown)
    assert "bypass: adapter-failed" not in second.outcomes("inductor")
    # This host's own folder has the old graphs too. torch alone answers for a bypassed one.
    assert [name for name in run(first, 3)["wrong"] if not name.startswith("unknown_")] == []
    assert "app code `app::closure` changed" in first.causes()
