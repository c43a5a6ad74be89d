"""A library has these features only if all its objects say so, and an app only if all its libraries
do. The compiler says it for the C."""

import platform

import pytest

from support.box import REPO

CASES = [("aarch64-linux-gnu-gcc", "-mbranch-protection=standard", "BTI")]
if platform.machine() == "x86_64":
    CASES.append(("cc", "-fcf-protection", "IBT, SHSTK"))


@pytest.mark.parametrize(("compiler", "flag", "features"), CASES)
def test_the_assembly_leaves_a_hardened_app_its_protection(box, compiler, flag, features):
    box.call(compiler, flag, "-c", REPO / "shim/hook/entry.S", "-o", "entry.o")
    assert f"feature: {features}" in box.call("readelf", "--notes", "entry.o").stdout
