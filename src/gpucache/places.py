"""Where gpucache keeps its files by default."""

import os
import stat

from gpucache.errors import Error

APP = "gpucache"
PACKAGE_DIR = os.path.dirname(os.path.abspath(__file__))


def _platform_dir(attribute: str) -> str | None:
    from platformdirs.unix import Unix

    try:
        path: str = getattr(Unix(APP), attribute)
    except (RuntimeError, KeyError):
        return None
    # With no home this is "~/...", and nothing may depend on the working directory.
    return path if os.path.isabs(path) else None


def user_config_file() -> str | None:
    folder = _platform_dir("user_config_dir")
    return folder and os.path.join(folder, "config.toml")


def system_config_file() -> str | None:
    folder = _platform_dir("site_config_dir")
    return folder and os.path.join(folder, "config.toml")


def can_write_under(path: str) -> bool:
    """Whether `path` is a folder that we may write to, or could be made."""
    while not os.path.lexists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return os.path.isdir(path) and os.access(path, os.W_OK | os.X_OK)


def default_store() -> str:
    """A store that is there counts even if it is read-only, as one baked into an image may be."""
    path = _platform_dir("user_cache_dir")
    if path and (os.access(os.path.join(path, "store-v1"), os.R_OK) or can_write_under(path)):
        return path
    return os.path.join(private_temp_dir(), "store")


def private_temp_dir(forbidden: str = "") -> str:
    """A folder of the user's own under the temp directory, with none of `forbidden` in its path."""
    for parent in (os.environ.get("TMPDIR", ""), "/tmp", "/var/tmp", "/dev/shm"):
        path = os.path.join(parent, f"{APP}-{os.geteuid()}")
        if os.path.isabs(path) and not set(path) & set(forbidden) and _claim(path):
            return path
    raise Error("no private folder can be made under the temp directory; set GPUCACHE_DIR")


def _claim(path: str) -> bool:
    try:
        os.mkdir(path, 0o700)
    except FileExistsError:
        pass
    except OSError:
        return False
    # Anyone could have made it first, to feed us their own kernels.
    found = os.lstat(path)
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not found.st_mode & 0o77
