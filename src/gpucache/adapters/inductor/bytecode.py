"""Reads from a function's bytecode what it does, and which names it looks up."""

import dis
import importlib.util
import sys
import types
from collections.abc import Iterator
from typing import Any

from ..faults import Bypass
from .objects import is_library

VARIABLE_READERS = ("environ", "getenv")
_UNREADABLE = ("environb", "getenvb", "expandvars")
_UNREADABLE_BUILTINS = ("eval", "exec", "globals")
_ATTRIBUTE_READERS = ("getattr", "hasattr")
_NAMESPACE_READERS = ("vars", "dir", "__dict__", "attrgetter", "methodcaller", "getmembers")
# By convention, these parameters never hold a module.
_INSTANCES = ("self", "cls", "ctx")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_NAME_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "IMPORT_FROM", *_ATTRIBUTE_LOADS)


class Lookups:
    """What one function looks up by name. Raises Bypass where that can't be known."""

    def __init__(self, function: Any) -> None:
        self._function = function
        codes = list(_nested_code(function.__code__))
        self.names = {name for code in codes for name in code.co_names}
        self.variables: set[str] = set()
        # Whether it may read an attribute that is not among `names`.
        self.computes_attributes = False
        self._imported: list[str] = []
        for code in codes:
            steps = list(_steps(code))
            for at in range(len(steps)):
                self._read(steps, at)
        if self.names & {"import_module", "__import__"} or {"sys", "modules"} <= self.names:
            # Only a module that is named in the function itself can be followed.
            strings = {c for code in codes for c in code.co_consts if type(c) is str}
            if not (named := strings & sys.modules.keys()):
                raise self._unknown("finds a module at run time")
            self._imported += sorted(named)

    @property
    def modules(self) -> list[types.ModuleType]:
        """The loaded modules that the function imports. A later import changes the digest."""
        return list(filter(None, map(sys.modules.get, self._imported)))

    def _unknown(self, what: str) -> Bypass:
        return Bypass("op-code-unknown", f"{self._function.__name__} {what}")

    def _read(self, steps: list[dis.Instruction], at: int) -> None:
        operation, name = steps[at].opname, steps[at].argval
        if operation == "IMPORT_NAME":
            package = self._function.__globals__.get("__package__")
            name = importlib.util.resolve_name("." * steps[at - 2].argval + name, package)
            self._imported += name.partition(".")[0], name
        elif operation not in _NAME_LOADS:
            return
        elif name in _UNREADABLE or (name in _UNREADABLE_BUILTINS and operation == "LOAD_GLOBAL"):
            raise self._unknown(f"calls {name}")
        elif name in VARIABLE_READERS:
            self.variables.add(self._variable(steps, at))
        elif name in _NAMESPACE_READERS:
            owner = steps[at - 1 if operation in _ATTRIBUTE_LOADS else at + 1]
            self.computes_attributes |= owner.argval not in _INSTANCES
        elif name in _ATTRIBUTE_READERS:
            end = at + 2
            while end < len(steps) and steps[end].opname == "LOAD_ATTR":
                end += 1
            if attribute := self._argument(steps[end:], position=1):
                self.names.add(attribute)
            else:
                self.computes_attributes |= self._may_be_apps_module(steps[at + 1 : end + 1])

    def _may_be_apps_module(self, steps: list[dis.Instruction]) -> bool:
        """Judges the first argument of a getattr. A namespace of ops counts as the app's."""
        if len(steps) != 2 or not steps[1].opname.startswith(("LOAD_FAST", "LOAD_DEREF")):
            return True
        value = self._function.__globals__.get(steps[0].argval)
        if steps[0].opname == "LOAD_GLOBAL" and type(value) is types.ModuleType:
            return not is_library(value.__name__)
        return steps[0].argval not in _INSTANCES

    def _variable(self, steps: list[dis.Instruction], at: int) -> str:
        after = steps[at + 1]
        if after.opname == "CONTAINS_OP":
            start = at - 1 - (steps[at].opname in _ATTRIBUTE_LOADS)
            is_whole = not any(step.is_jump_target for step in steps[start + 1 : at + 1])
            name = self._text(steps[start]) if is_whole else None
        else:
            start = at + 1 + (after.opname in _ATTRIBUTE_LOADS and after.argval == "get")
            start += steps[start].opname == "PUSH_NULL"
            name = self._argument(steps[start:], position=0)
        if not name:
            raise self._unknown("reads an environment variable by a computed name")
        return name

    def _argument(self, steps: list[dis.Instruction], position: int) -> str | None:
        """Returns the text that the first step loads, if it is passed unchanged at `position`."""
        above = 0  # how many values lie above it on the stack
        for step in steps[1:]:
            if above + (effect := dis.stack_effect(step.opcode, step.arg, jump=False)) > 0:
                above += effect
                continue
            if "CALL" in step.opname:
                is_passed = step.arg == position + 1 + above - step.opname.endswith("_KW")
            else:
                is_subscript = step.opname == "BINARY_SUBSCR" or step.argrepr == "[]"
                is_passed = is_subscript and position == above == 0
            return self._text(steps[0]) if is_passed and above + effect < 0 else None
        return None

    def _text(self, step: dis.Instruction) -> str | None:
        value = step.argval if step.opname == "LOAD_CONST" else None
        if step.opname == "LOAD_GLOBAL":
            value = self._function.__globals__.get(step.argval)
        return value if type(value) is str else None


def _steps(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Yields the instructions in a form that differs less between Python's releases."""
    for step in dis.get_instructions(code):
        if step.opname.count("LOAD_FAST") == 2:
            load = step._replace(opname="LOAD_FAST", opcode=dis.opmap["LOAD_FAST"], arg=0)
            yield from (load._replace(argval=name) for name in step.argval)
        elif step.opname not in ("EXTENDED_ARG", "NOP", "KW_NAMES"):
            yield step


def _nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested_code(constant)


def code_text(item: Any) -> Any:
    """Returns what a code object does, without its file or its line numbers."""
    if isinstance(item, frozenset):
        return sorted(map(ascii, item))
    if not isinstance(item, types.CodeType):
        return item
    counts = item.co_argcount, item.co_posonlyargcount, item.co_kwonlyargcount, item.co_flags
    names = item.co_names, item.co_varnames, item.co_freevars, item.co_cellvars
    handlers = getattr(item, "co_exceptiontable", b"")
    return item.co_code, counts, names, handlers, list(map(code_text, item.co_consts))
