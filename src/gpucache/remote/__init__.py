"""Shares entries between machines: bundles, remotes and the agent. See docs/formats-fleet.md."""

from collections.abc import Iterable

from gpucache.settings import Settings


def invalidate(settings: Settings, keys: Iterable[str]) -> int:
    """Leaves a dated tombstone on the remote for each key, and has other hosts drop their copies.

    Returns the number of keys. Raises Error if there is no remote or it can't be written."""
    from gpucache.remote import invalidations
    from gpucache.remote.client import Remote

    return invalidations.publish(Remote(settings), sorted(set(keys)))


def diagnose(settings: Settings) -> list[str]:
    """What is wrong with the remote, the keys or the seed stores, each with its remedy.

    It ends within a few times `remote_timeout`, and raises nothing."""
    from gpucache.remote import diagnosis

    return diagnosis.problems(settings)
