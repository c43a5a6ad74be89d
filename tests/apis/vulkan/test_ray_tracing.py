"""Ray-tracing pipelines. One that is made though the app forbids compiling was served."""

import pytest

from support import vulkan

COMPILE_REQUIRED = 1000297000


def test_each_input_has_its_own_entry(box, engine):
    script = """
        d, flags = Engine("rays"), %d
        any_order = [RAYGEN, CLOSEST_HIT, MISS]
        regrouped = d.rays(flags=flags)
        regrouped.groupCount = 2
        d.create_rays(
            d.rays(flags=flags),
            d.rays(2, flags=flags),
            d.rays(stages=any_order, flags=flags),
            d.rays(maxPipelineRayRecursionDepth=2, flags=flags),
            d.rays(flags=flags | 0x2000),
            regrouped,
        )
        for scale in (3, 4):
            hits = d.create_rays(d.rays(scale, [MISS, CLOSEST_HIT], flags=flags | LIBRARY))
            if hits[0]:
                d.create_rays(d.rays(stages=[RAYGEN], libraries=hits, flags=flags))
    """
    assert "made" not in engine(script % 0x100)
    assert engine(script % 0) == engine(script % 0x100) == ["made"] * 10
    assert box.stats()["reasons"]["misses"] == {"not-found": 10}
    assert box.stats()["hits"] == 10 and box.stats()["reasons"]["hits"] == {}


@pytest.mark.parametrize("threads", [1, 4])
def test_a_deferred_batch_is_stored_and_served(box, engine, threads):
    script = f"""
        d, flags = Engine("rays"), %d
        d.create_rays(*[d.rays(n, flags=flags) for n in (1, 2, 3)], threads={threads})
        base = d.rays(4, flags=flags | ALLOW_DERIVATIVES)
        derived = d.rays(5, flags=flags | DERIVATIVE, basePipelineIndex=0)
        d.create_rays(base, derived, d.rays(6, flags=DONT_COMPILE), threads={threads})
        d.close()
    """
    assert engine(script % 0) == engine(script % 0x100) == ["made"] * 5 + ["null", COMPILE_REQUIRED]
    assert box.counts() == (5, 5, 2, 0)


def test_the_apps_other_threads_join_a_compile_that_the_driver_defers(box, engine, other_driver):
    script, log = 'd = Engine("rays"); d.create_rays(d.rays(flags=%d), threads=3)', box.work / "log"
    assert engine(script % 0, env=other_driver(defers=log)) == ["made"]
    assert log.read_text() == "helped\n"
    assert engine(script % 0x100) == ["made"]


def test_rays_are_traced_as_without_the_layer(box):
    script = 'd = Engine("rays"); d.trace(*d.create_rays(d.rays(), threads=2))'
    env = vulkan.lavapipe(recent=True)
    bare = vulkan.engine(box, script, env, cached=False)
    assert bare[1][1:] == [325, 699] and vulkan.engine(box, script, env) == bare


def test_a_complete_operation_can_be_destroyed_before_its_other_threads_have_left(engine):
    """Each batch is long, since no layer can protect a thread that has yet to enter the join."""
    script = """
        d, made = Engine("rays"), ffi.new("VkPipeline[24]")
        join = d.function("DeferredOperationJoinKHR")
        for first in range(0, 15 * 24, 24):
            operation = ffi.new("VkDeferredOperationKHR *")
            d.call("CreateDeferredOperationKHR", ffi.NULL, operation)
            infos = [d.rays(first + index)[0] for index in range(24)]
            batch = ffi.new("VkRayTracingPipelineCreateInfoKHR[]", infos)
            arguments = d.handle, operation[0]
            create = d.function("CreateRayTracingPipelinesKHR")
            create(*arguments, ffi.NULL, 24, batch, ffi.NULL, made)
            pool = [threading.Thread(target=join, args=arguments, daemon=True) for _ in range(4)]
            for thread in pool:
                thread.start()
            while d.call("GetDeferredOperationResultKHR", operation[0]) == lib.VK_NOT_READY:
                pass
            d.call("DestroyDeferredOperationKHR", operation[0], ffi.NULL)
            for thread in pool:
                thread.join(60)
                assert not thread.is_alive()
    """
    engine(script, env={"MALLOC_PERTURB_": 85, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"})
