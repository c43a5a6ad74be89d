"""Runs `answer()` of a module of this package in a child process, where drivers are loaded."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

# Long enough for the first cuInit on a machine with many cards.
TIMEOUT = 30.0


class NoAnswer(Exception):
    """Says why, in words for the user."""


def ask(module: str, environ: Mapping[str, str] | None = None, timeout: float = TIMEOUT) -> Any:
    # -P keeps a vulkan.py or cuda/ in the working directory from being imported.
    command = [sys.executable, "-P", "-c", f"import {__name__} as c; c.serve({module!r})"]
    # A file, since a pipe stays open for as long as anything that the driver started.
    with tempfile.TemporaryFile() as output:
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, env=environ, stdin=quiet, stdout=output, stderr=quiet)
        code = wait_or_kill(process, timeout)
        if code is None:
            raise NoAnswer(f"the driver did not answer within {timeout:g} s")
        output.seek(0)
        try:
            reply = json.load(output)
        except ValueError:
            raise NoAnswer(f"the probe crashed ({how_it_ended(code)})") from None
    if "failure" in reply:
        raise NoAnswer(reply["failure"])
    return reply["answer"]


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


def serve(module: str) -> None:
    with os.fdopen(os.dup(1), "w") as output:
        # Drivers and layers print what they like.
        os.dup2(2, 1)
        try:
            reply = {"answer": import_module(f"{__package__}.{module}").answer()}
        except NoAnswer as error:
            reply = {"failure": str(error)}
        except Exception as error:
            reply = {"failure": f"the probe failed: {type(error).__name__} {error}".strip()}
        json.dump(reply, output)
    os._exit(0)
