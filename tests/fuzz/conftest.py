import os

import pytest

from gpucache import cli


@pytest.fixture
def command(box, monkeypatch, capsys):
    """Runs a command in this process, where any exception but the expected ones escapes.

    Its `output` is what the last command printed."""
    monkeypatch.chdir(box.work)
    for name in set(os.environ) - set(box.env):
        monkeypatch.delenv(name)
    for name, value in box.env.items():
        monkeypatch.setenv(name, value)

    def run(*words):
        code = cli.main(words)
        run.output, errors = capsys.readouterr()
        assert "\x1b" not in run.output + errors, words
        return code

    return run
