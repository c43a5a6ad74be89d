"""Pipelines whose shaders are given by module identifier."""

import pytest

REFUSED = ["null", 1000297000]
START = 'd = Engine("identifiers", "libraries")\n'


def test_a_later_process_is_served_with_no_spirv(box, engine):
    """The first process never asks for an identifier, and the last never has the code."""
    engine(START + "d.create(d.compute(0), d.compute(1, inline=True)); d.create(d.graphics())")
    shaders = ["0.comp", "1.comp", "2.comp", "a.vert", "a.frag"]
    ids = engine(START + f"results.extend(map(d.identifier, {shaders}))", cached=False)
    script = START + (
        f"for one in {ids[:3]}: d.create(d.by_identifier(d.compute(5), one))\n"
        f"d.create(d.by_identifier(d.graphics(), *{ids[3:]}))"
    )
    assert engine(script, cached=False) == REFUSED * 4
    assert engine(script) == ["cached", "cached", *REFUSED, "cached"]
    assert len(box.files("result")) == 3

    box.gpucache("export", "-o", "bundle")
    other = {"GPUCACHE_DIR": box.root / "other"}
    box.gpucache("import", "bundle", env=other)
    assert engine(script, env=other) == ["cached", "cached", *REFUSED, "cached"]


def test_an_identifier_is_learned_for_threads_in_any_floating_point_mode(engine):
    round_upward = START + "import ctypes; fesetround = ctypes.CDLL('libm.so.6').fesetround\n"
    script = "results.append(d.identifier('0.comp')); fesetround(0x800); d.create(d.compute(0))"
    identifier, _ = engine(round_upward + script)
    script = f"fesetround(0x800); d.create(d.by_identifier(d.compute(5), '{identifier}'))"
    assert engine(round_upward + script) == ["cached"]


def test_an_entry_from_an_app_without_identifiers_is_served(engine):
    engine("d = Engine(); d.create(d.compute(0))")
    script = START + "d.create(d.by_identifier(d.compute(0), d.identifier('0.comp')))"
    assert engine(script) == ["cached"]


@pytest.mark.parametrize("cache", ["d.cache()", "ffi.NULL"])
@pytest.mark.parametrize(
    "env", [{"GPUCACHE_DIR": "/dev/null/x"}, {"GPUCACHE_READ_ONLY": 1}], ids=str
)
def test_what_works_without_the_layer_works_where_the_store_keeps_nothing(engine, cache, env):
    script = START + (
        f"c = {cache}; lib.vkDestroyPipelineCache(d.handle, ffi.NULL, ffi.NULL)\n"
        "d.create(d.compute(0), cache=c)\n"
        "d.create(d.by_identifier(d.compute(0), d.identifier('0.comp')), cache=c); d.close()"
    )
    for results in (engine(script, cached=False), engine(script, env=env)):
        assert len(results) == 2 and "null" not in results


def test_a_pipeline_that_only_the_driver_finds_equal_or_that_is_bypassed_is_made(engine):
    script = START + (
        "c, id = d.cache(), d.identifier('0.comp'); d.create(d.compute(0), cache=c)\n"
        "d.create(d.by_identifier(d.compute(0, flags=0x10), id), cache=c)\n"
        "d.create(d.by_identifier(d.compute(0, raw(999999)), id), cache=c)"
    )
    assert engine(script) == engine(script, cached=False) == ["compiled", "cached", "cached"]


def test_the_drivers_disk_cache_still_serves_an_identifier(box, engine):
    disk = {"MESA_SHADER_CACHE_DISABLE": None, "MESA_SHADER_CACHE_DIR": box.root / "mesa"}
    script = START + "d.create(d.compute(0)); results.append(d.identifier('0.comp')); d.close()"
    _, identifier = engine(script, env=disk, cached=False)
    script = START + f"d.create(d.by_identifier(d.compute(0), '{identifier}'))"
    assert engine(script, env=disk) == ["compiled"]
    assert (engine(script), box.files("recipe")) == (["cached"], [])


def test_libraries_and_ray_tracing_pipelines_are_served(engine):
    """RADV takes no identifier for a library that retains what an optimized link needs."""
    script = """
        d = Engine("identifiers", "libraries", "rays")
        vertex, fragment, rays = d.library(2, flags=0), d.library(4, flags=0), d.rays()
        if %s:
            d.by_identifier(vertex, d.identifier("b.vert"))
            d.by_identifier(fragment, d.identifier("b.frag"))
            d.by_identifier(rays, *map(d.identifier, ["a.rgen", "a.rmiss", "a.rchit"]))
        d.create(vertex, fragment)
        d.create_rays(rays, threads=2)
    """
    engine(script % False)
    assert engine(script % True, cached=False) == ["null", *REFUSED, *REFUSED]
    assert engine(script % True) == ["cached", "cached", "made"]
