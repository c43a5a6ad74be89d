"""Builds the C clients."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

from support.box import CLIENTS

FLAGS = ["-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-O1", "-g"]


def compiler(folder):
    """Gives a cc(source, *flags) that builds a file of tests/clients once, and returns the path."""

    @cache
    def cc(source, *flags, name=None):
        own = Path(tempfile.mkdtemp(dir=folder))
        output = own / (name or (CLIENTS / source).stem)
        subprocess.run(["cc", *FLAGS, CLIENTS / source, "-o", output, *flags], check=True)
        return output

    return cc
