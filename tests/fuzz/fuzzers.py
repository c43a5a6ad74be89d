"""Fuzzes the C parsers with libFuzzer, under ASan and UBSan.

What each target has learnt is kept in build/fuzz/TARGET, and so is an input that fails."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from support import sanitizers
from support.box import REPO

HERE = Path(__file__).resolve().parent
TARGETS = sorted(source.stem for source in HERE.glob("targets/*.c"))
# A size that the formats allow, but that is large, fails to allocate: a path to be tested too.
ASAN_OPTIONS = "allocator_may_return_null=1:max_allocation_size_mb=64"
LIMITS = ["-max_len=8192", "-timeout=60", "-malloc_limit_mb=2048", "-print_final_stats=1"]


def fuzz(target, folder, *options):
    """Runs a target in `folder`, and returns the finished process."""
    source = HERE / "targets" / f"{target}.c"
    needs = " ".join(re.findall(r"needs: (.*) \*/", source.read_text())).split()
    sources = [source, HERE / "harness.c", *(REPO / name for name in needs)]
    program = sanitizers.build("address", folder / "fuzzer", sources, "-fsanitize=fuzzer")
    return subprocess.run(
        [program, *LIMITS, *options, "corpus"],
        cwd=folder,
        env=sanitizers.environ(ASAN_OPTIONS),
        capture_output=True,
        text=True,
        errors="replace",
    )


def main():
    parser = argparse.ArgumentParser(prog="tools/fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    args, failed = parser.parse_args(), False
    for unknown in set(args.targets) - set(TARGETS):
        parser.error(f"there is no target '{unknown}'; choose from {', '.join(TARGETS)}")
    for target in args.targets or TARGETS:
        folder = REPO / "build" / "fuzz" / target
        folder.mkdir(parents=True, exist_ok=True)
        done = fuzz(target, folder, f"-max_total_time={max(args.seconds, 1)}")
        if done.returncode:
            print(done.stderr[-6000:], f"{target}: FAILED; the input is in {folder}", sep="\n")
            failed = True
        else:
            runs, edges = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", done.stderr).groups()
            print(f"{target}: {int(runs):,} inputs, {edges} edges", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
