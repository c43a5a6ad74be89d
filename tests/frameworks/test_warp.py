"""Warp's modules and LTO builds."""

APP = "warp_app.py"


def test_a_fresh_host_compiles_no_module(hosts):
    first = hosts().app(APP, "on_cpu()", "for_gpu()")
    assert (first["compiled"], first["value"]) == (2, 1)
    host = hosts()
    assert host.app(APP, "on_cpu()", "for_gpu()") == {**first, "compiled": 0}
    # Only the module for the CPU needs trust.
    host.gpucache("export", "-o", "bundle")
    wary = hosts("wary")
    wary.gpucache("import", host.work / "bundle", code=1)
    assert [entry["target"] for entry in wary.json("inspect")] == ["sm_90"]

    host.gpucache("invalidate", "--api", "warp")
    assert host.app(APP, "on_cpu()")["compiled"] == 1
    assert host.app(APP, "on_cpu()", env={"VALUE": 2})["value"] == 2
    assert "kernel `fill` changed" in host.causes()


def test_an_edit_that_warps_hash_misses_is_a_miss_or_a_bypass(hosts):
    for number in (2, 3):
        host = hosts()
        assert host.app("warp_edits_app.py", str(number), hosts.root / "my.h") == [number] * 5
        assert host.outcomes("warp") == ["miss: not-found"] * 4 + ["bypass: untracked-input"]


def test_warps_own_switch_is_respected(hosts):
    host = hosts()
    assert host.app(APP, "wp.config.cache_kernels = False", "on_cpu()")["value"] == 1
    assert host.outcomes("warp") == ["bypass: framework-cache-off"]


def test_the_lto_of_a_tile_operation_is_built_once(hosts):
    first = hosts()
    built = first.app(APP, "tile_fft()")
    assert built["lto"] == len(built["ltoirs"]) > 0
    assert hosts().app(APP, "tile_fft()") == {**built, "lto": 0}
    first.gpucache("clear", "--yes")
    assert first.app(APP, "tile_fft()")["lto"] == built["lto"]
