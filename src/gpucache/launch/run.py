"""One run of an app: its id, its environment, and what happens after it."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import NoReturn

from gpucache.launch import environment
from gpucache.launch.execute import execute
from gpucache.settings import Settings
from gpucache.store import journal


def run(command: Sequence[str], settings: Settings, summary: bool) -> NoReturn:
    started_ns = time.time_ns()
    run_id = settings["run_id"] or time.strftime("%Y%m%d-%H%M%S-") + os.urandom(3).hex()
    environ = environment.original()
    environ |= environment.additions(settings, environ) | {"GPUCACHE_RUN_ID": run_id}
    # Only the program's name: its arguments may hold secrets.
    recorded = settings["disable"] or journal.note(
        settings.to_native(GPUCACHE_RUN_ID=run_id), "start", os.path.basename(command[0])
    )
    remote = settings["remote"] and not settings["disable"]
    if not (summary or settings["check"] or remote):
        execute(command, environ)

    from gpucache.launch import serve, supervise

    with ExitStack() as stack:
        journal_dir = settings["dir"]
        if not recorded:
            import tempfile

            with suppress(OSError):
                journal_dir = stack.enter_context(tempfile.TemporaryDirectory(prefix="gpucache-"))
                environ["GPUCACHE_JOURNAL_DIR"] = journal_dir
        if remote:
            socket = environ["GPUCACHE_AGENT_SOCKET"] = serve.socket_path()
            child = supervise.Child(command, environ, held=True)
            with serve.serving(settings, command, run_id, socket, journal_dir):
                code = child.wait()
        else:
            child = supervise.Child(command, environ)
            code = child.wait()
        lines = []
        if (summary or settings["check"]) and child.was_started():
            from gpucache.launch.summary import summarize

            lines = summarize(settings, journal_dir, run_id, started_ns, whole=summary)
        # The app's exit code must come through even where stderr is closed.
        with suppress(OSError, AttributeError):
            sys.stderr.write("".join(f"gpucache: {line}\n" for line in lines))
            sys.stderr.flush()
    supervise.exit_like(code)
