"""Child processes that call a driver, and so may hang or crash."""

import signal
import subprocess
from contextlib import suppress


def wait_or_kill(process: subprocess.Popen[bytes], timeout: float) -> int | None:
    """Its exit code, or None if it had to be killed."""
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        process.kill()
        # A process that is stuck in a driver may outlive even that.
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        return None


def how_it_ended(code: int) -> str | None:
    return signal.strsignal(-code) if code < 0 else f"exit code {code}"
