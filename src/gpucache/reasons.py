"""The table of every reason that an event can have. Messages and docs/reasons.md come from it."""

from typing import NamedTuple


class Reason(NamedTuple):
    name: str
    outcome: str  # the outcome that it usually comes with
    meaning: str
    remedy: str = ""


def _rows(outcome: str, *rows: tuple[str, ...]) -> list[Reason]:
    return [Reason(name, outcome, *rest) for name, *rest in rows]


_HITS = _rows(
    "hit",
    ("checked", "compiled again under --check, with the same result"),
    ("unconfirmed", "the driver was given the entry, but can't say whether it used it"),
    ("from-seed", "served from a seed store"),
    ("from-remote", "fetched from the remote"),
)

_MISSES = _rows(
    "miss",
    ("not-found", "no entry has these inputs"),
    ("file-changed", "a file that the compile reads has changed"),
    ("file-appeared", "a file now exists at a path where the compiler had found none"),
    ("file-removed", "a file that the compile read is gone"),
    ("file-renamed", "an input file has another path, and the output mentions it"),
    ("variable-changed", "an environment variable that the compiler reads has changed"),
    (
        "context-changed",
        "a program, a library, a link or the terminal that the compile used has changed",
    ),
    (
        "evicted",
        "the entry was evicted or removed",
        "If this is frequent, raise max_size or make room on the store's disk.",
    ),
    ("driver-refused", "the driver compiled despite the entry, which is replaced"),
    ("framework-refused", "the framework could not use the entry, which is replaced"),
    ("ranks-disagreed", "another process of the job had no entry, or one from another compile"),
    ("recache", "recache is on", "Drop --recache, or unset GPUCACHE_RECACHE."),
    ("newer-format", "a later gpucache wrote the entry, which is left alone", "Upgrade gpucache."),
)

_BYPASSES = _rows(
    "bypass",
    ("compile-failed", "the compile failed, and failures are not stored"),
    (
        "time-macro",
        "the code uses __DATE__, __TIME__ or __TIMESTAMP__, or a piece of one of those names",
        "Remove the macro, or pass a fixed value with -D.",
    ),
    ("no-cache-option", "the app passed the compiler's no-cache option", "Drop the option."),
    (
        "precompiled-headers",
        "the compile used a PCH file whose headers gpucache can't check",
        "Use --pch in place of --create-pch and --use-pch, or drop them: a hit is faster.",
    ),
    ("writes-files", "the compile writes files", "Drop options such as --time."),
    ("timing-option", "the app asked the linker to time itself", "Drop -time."),
    (
        "not-written",
        "the driver kept no result: the compile failed, or it was over CUDA_CACHE_MAXSIZE",
    ),
    ("prints", "the compiler printed to the app's stdout or stderr, which a hit would not"),
    ("flow-callback", "the app set a callback that the compiler must call"),
    ("handle-reused", "the handle had been compiled before", "Use a new handle for each compile."),
    ("unusual-call", "an argument was null or out of range"),
    (
        "untracked-input",
        "the compiler used something that can't be checked later, such as a pipe or a tensor",
        "Keep its inputs in ordinary files, or in constants that the kernel names.",
    ),
    (
        "variable-set-late",
        "the app itself changed NV_NVVM_VERSION or LLVM_OVERRIDE_PRODUCER",
        "Set the variable before the app starts.",
    ),
    (
        "lasting-option",
        "a compile of this process had an option that may stay in force, such as --restrict, and "
        "its effect is unknown",
    ),
    (
        "thread-state-changed",
        "the locale or the floating-point mode changed between two calls on one handle",
    ),
    (
        "unwatched-library",
        "the compiler, or an interposer, uses a library whose reads gpucache can't see",
        "Upgrade gpucache.",
    ),
    (
        "untracked-child",
        "the compiler ran a program that gpucache can't watch or doesn't know",
        "Give nvcc a gcc or clang that is linked dynamically, with no cache in between.",
    ),
    (
        "native-target",
        "an option such as -arch=native makes the result depend on this machine",
        "Name the target, as in -arch=sm_90.",
    ),
    (
        "unsupported-command",
        "the command has several sources, or an option whose effect a hit can't repeat",
        "Compile one source at a time, without options such as --keep or --time.",
    ),
    ("output-failed", "the compile's output could not be written", "Check the disk's space."),
    ("input-changed", "a file changed while it was being compiled"),
    (
        "unknown-function",
        "the library has a function that gpucache doesn't know",
        "Upgrade gpucache.",
    ),
    (
        "unidentified-compiler",
        "NVRTC can't load its builtins, or a library's file was replaced after it was loaded",
        "Put the folder of libnvrtc-builtins on LD_LIBRARY_PATH, or restart the app.",
    ),
    (
        "unknown-structure",
        "the pipeline has a structure that gpucache doesn't know",
        "Upgrade gpucache.",
    ),
    ("unknown-flag", "the pipeline has a flag that gpucache doesn't know", "Upgrade gpucache."),
    ("unknown-object", "the pipeline uses an object whose creation the layer did not follow"),
    ("pipeline-binary", "the app captures or supplies pipeline binaries itself"),
    (
        "fixed-address",
        "the pipeline is tied to device addresses, for capture and replay or an indirect buffer",
    ),
    (
        "vendor-pipeline",
        "the pipeline is of a kind that only one vendor has, such as VK_NV_ray_tracing's",
    ),
    ("shader-object", "the app compiled a shader object, which takes no pipeline cache"),
    (
        "no-driver-cache",
        "the driver keeps no real pipeline cache, as with Lavapipe, or none for this pipeline",
    ),
    ("compile-required", "the app asked not to compile, and nothing was cached"),
    ("app-cache", "the app's own pipeline cache was used, and the store had no entry"),
    (
        "not-kept",
        "the store did not keep this pipeline earlier in the process",
        "Run gpucache doctor.",
    ),
    (
        "driver-cache",
        "the driver's own cache had the result, and does not say in what locale it was compiled",
        "Run once with --recache to store it.",
    ),
    (
        "driver-cache-disabled",
        "CUDA_CACHE_DISABLE is set, so the driver's own compiles are not seen",
        "Unset CUDA_CACHE_DISABLE.",
    ),
    (
        "driver-unrecognised",
        "the driver uses its cache in a way that gpucache doesn't know, and is left alone",
        "Upgrade gpucache.",
    ),
    (
        "framework-cache",
        "the framework's own cache had the result, and only this process's compiles are stored",
        "Run once with --recache to store it.",
    ),
    ("framework-cache-off", "the app turned the framework's cache off, or has its own"),
    ("framework-declined", "the framework can't save this compile for another process"),
    ("framework-debugging", "the framework is set to dump, trace or override a compile"),
    (
        "framework-unrecognised",
        "this release of the framework is not one that gpucache knows, and is left alone",
        "Upgrade gpucache, or the framework.",
    ),
    (
        "python-unsupported",
        "a framework compiles unseen, in a Python that is older than 3.10, runs with -S, or was "
        "loaded with dlopen",
    ),
    (
        "op-code-unknown",
        "the code behind a custom op can't be keyed",
        "Keep tensors, counters, computed names and first imports out of what torch traces.",
    ),
    ("ranks-compile-together", "the processes of a job communicate as they compile"),
    ("unidentified-device", "the result depends on the GPU's model, and NVML names none"),
    ("adapter-failed", "gpucache's code for this framework failed", "Please report it."),
    ("too-large", "the result is over the store's size limit or a format limit", "Raise max_size."),
)

_ERRORS = _rows(
    "error",
    ("damaged", "an entry failed its checksum, and is compiled again", "Check the disk."),
    ("read-failed", "an entry could not be read", "Check the store's permissions."),
    ("write-failed", "an entry could not be stored", "Check the store's permissions and space."),
    ("remote-failed", "the remote refused, stalled or failed", "Run gpucache doctor."),
    ("remote-damaged", "the remote gave a damaged entry, which is replaced"),
    (
        "untrusted",
        "an entry was refused, since no trusted key had signed it",
        "Check signing_key_file on the writers and trusted_keys on the readers.",
    ),
    (
        "untrusted-code",
        "an entry that runs on the CPU was refused; trusted_keys or trust_remote_code allows it",
        "Sign entries and set trusted_keys; or set trust_remote_code, if you trust all writers.",
    ),
    (
        "unverified",
        "an entry was not signed or uploaded, since this host can't tell who compiled it",
        "Compile it again with gpucache run --recache.",
    ),
    (
        "check-differed",
        "under --check the compiler's result differed from the entry, which is replaced",
        "If the compiler's own output is stable from run to run, please report it.",
    ),
)

_NOTES = _rows(
    "note",
    ("start", "gpucache run started a program"),
    ("prefetched", "a hit was on an entry that the agent had just prefetched from the remote"),
    (
        "remote-not-asked",
        "the remote was not asked, since no agent was running",
        "Use 'gpucache run', or give 'gpucache agent' and 'gpucache env' the same settings.",
    ),
    ("upload-lost", "a new entry did not reach the remote", "'gpucache sync push' sends it."),
    ("hit-withdrawn", "the driver compiled after all, so the hit before this does not count"),
    ("option-lasts", "a compile has an option that NVRTC keeps for all later ones"),
    ("api-disabled", "a framework was imported whose API is in disable_apis"),
    ("step", "an intermediate call was served or recorded"),
    (
        "evicted-in-use",
        "entries were evicted within a week of their last use",
        "Raise max_size, or make room on the store's disk.",
    ),
)

REASONS = {row.name: row for row in (*_HITS, *_MISSES, *_BYPASSES, *_ERRORS, *_NOTES)}


def describe(name: str) -> Reason:
    """Return a reason's row, or a placeholder for a reason from a later release."""
    return REASONS.get(name) or Reason(name, "", "a reason that this release does not know")
