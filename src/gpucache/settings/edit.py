"""Changes one setting in a config.toml, and keeps its comments, layout, line ends and mode."""

import codecs
import os
import stat
from contextlib import suppress

import tomlkit
from tomlkit.exceptions import TOMLKitError

from gpucache import drafts, places
from gpucache.errors import UsageError
from gpucache.settings import files, parse
from gpucache.settings.table import COUNT, DURATION, FLAG, SIZE, Setting


def set_value(path: str, setting: Setting, text: str) -> None:
    if not text.strip():
        raise UsageError(f"the value is empty; for the default, use 'config unset {setting.name}'")
    value = parse(setting, text, "the command line")
    if setting.kind in (SIZE, DURATION):
        value = text.strip()
    elif setting.kind not in (FLAG, COUNT):
        # As parsed, since a relative path in the file would start from the file's folder.
        value = setting.kind.format(value)
    document = _load(path)
    name, *repeats = _spellings(document, setting.name) or [setting.name]
    for repeat in repeats:
        del document[repeat]
    document[name] = value
    _save(path, document)


def unset_value(path: str, name: str) -> bool:
    """Also takes a name that is no setting, if the file has it. False if there was none."""
    document = _load(path)
    spellings = _spellings(document, files.plain_name(name))
    if not spellings:
        files.setting_named(name)
        return False
    for spelling in spellings:
        del document[spelling]
    _save(path, document)
    return True


def _spellings(document: tomlkit.TOMLDocument, name: str) -> list[str]:
    return [key for key in document if files.plain_name(key) == name]


def _load(path: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse((files.read_text(path) or "").replace("\r\n", "\n"))
    except TOMLKitError as error:
        raise UsageError(f"{path}: {error}; mend that line in an editor") from None


def _save(path: str, document: tomlkit.TOMLDocument) -> None:
    # Through a link, as to a folder of dotfiles.
    path = os.path.realpath(path)
    old, mode = b"", _new_file_mode(path)
    with suppress(FileNotFoundError), open(path, "rb") as file:
        old, mode = file.read(), stat.S_IMODE(os.fstat(file.fileno()).st_mode)
    text = tomlkit.dumps(document).replace("\n", "\r\n" if b"\r" in old else "\n")
    try:
        data = text.encode("utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8")
    except UnicodeError:
        raise UsageError("config.toml can hold only UTF-8 text") from None
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with drafts.replacing(path, 0o600) as out:
        out.write(data)
        out.flush()
        os.fchmod(out.fileno(), mode)
        with suppress(OSError):
            owner = os.stat(path)
            os.fchown(out.fileno(), owner.st_uid, owner.st_gid)
        os.fsync(out.fileno())


def _new_file_mode(path: str) -> int:
    """A user's file may come to hold a password; the system's is for all to read."""
    return 0o644 if path == os.path.realpath(places.system_config_file() or "") else 0o600
