"""Takes a digest of the app's Python functions, and of all the code and values that they refer to.

It reads objects, not files. So it covers closures, globals and notebook cells, and it is the same
for another checkout, or after an edit elsewhere in the file. torch and the standard library count
by name; their wrappers, and the attributes that the app names, are searched for the app's code."""

import functools
import hashlib
import os
import sys
import types
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

from .. import bridge
from ..faults import Bypass
from ..python_code import closure_of
from . import objects
from .bytecode import VARIABLE_READERS, Lookups, code_text
from .installation import torch
from .objects import is_apps, is_library, is_plain, op_name

_MAX_OBJECTS = 200_000
# In a library's wrapper, a longer list or dict is a table of its own, which is searched apart.
_MAX_HELD_ITEMS = 64
_WRAPPERS = (classmethod, property, functools.cached_property, functools.partialmethod)
_WRAPPED_ATTRIBUTES = ("__wrapped__", "__func__", "fn", "func", "fget", "fset", "configs", "kwargs")
_NAMESPACES = ("SimpleNamespace", "Namespace", "_local")
# What the import system puts in every module.
_MODULE_ATTRIBUTES = frozenset(
    f"__{name}__"
    for name in ("builtins", "cached", "doc", "file", "loader", "name", "package", "path", "spec")
)


class Fingerprint:
    def __init__(self, roots: Iterable[Any], chosen: Sequence[Any] = ()) -> None:
        """`chosen` are a library's functions that count as the app's code, since it picked them."""
        self.has_app_code = bool(chosen)
        self.ops: set[str] = set()  # those that the code refers to, as "namespace::name"
        self._hash = hashlib.sha256()
        # The objects that were met, by their ids. Keeping one keeps its id from being reused.
        self._numbered: dict[int, tuple[int, Any]] = {}
        self._searched: dict[int, Any] = {}
        # An object, and whether the app's code holds it. Plain values count only if so.
        self._queue = deque((root, False) for root in roots)
        self._follow(chosen, True)
        # Any function may be handed any module, so each is matched against the names of all.
        self._names: set[str] = set()
        self._computes_attributes = False
        # The modules and the libraries' classes that were met, each with the names followed so far.
        self._owners: dict[int, tuple[Any, set[str]]] = {}
        self._op_namespaces: set[str] = set()
        for _ in range(_MAX_OBJECTS):
            if not self._queue:
                self._match_names()
            if not self._queue:
                self._find_ops()
                return
            self._visit(*self._queue.popleft())
        raise Bypass("op-code-unknown", "an op's functions refer to too many objects")

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def _add(self, *values: object) -> None:
        self._hash.update(ascii(values).encode())

    def _follow(self, items: Iterable[Any], by_app: bool) -> None:
        self._queue.extend((item, by_app) for item in items)

    def _visit(self, item: Any, by_app: bool) -> None:
        kind = type(item)
        if is_plain(item):
            if by_app or kind is torch().dtype:
                self._add(item)
            return
        if is_apps(item):
            self.has_app_code = by_app = True
        if not self._is_new(item, by_app):
            return
        if kind is types.FunctionType:
            self._visit_function(item, by_app)
        elif issubclass(kind, type):
            self._visit_class(item, by_app)
        elif issubclass(kind, types.ModuleType):
            if by_app:
                self._visit_module(item)
        elif by_app:
            self._visit_instance(item)
        else:
            self._search_instance(item)

    def _is_new(self, item: Any, by_app: bool) -> bool:
        if not by_app:
            is_new = id(item) not in self._searched
            self._searched[id(item)] = item
            return is_new
        if id(item) in self._numbered:
            self._add("again", self._numbered[id(item)][0])
            return False
        self._numbered[id(item)] = len(self._numbered), item
        return True

    def _visit_function(self, function: Any, by_app: bool) -> None:
        cells = closure_of(function, None)
        if not is_apps(function):
            if by_app and function is os.getenv:
                raise Bypass("op-code-unknown", "an op's functions have another name for getenv")
            if by_app:
                self._add(function.__module__, function.__qualname__)
            self._queue.extend((value, by_app and _is_option(value)) for value in cells)
            return
        self._add(code_text(function.__code__))
        defaults = function.__defaults__, function.__kwdefaults__
        self._follow((*cells, *defaults, vars(function)), True)
        lookups = Lookups(function)
        self._add([(name, os.environ.get(name)) for name in sorted(lookups.variables)])
        self._names |= lookups.names
        self._computes_attributes |= lookups.computes_attributes
        self._follow_names(function.__globals__, lookups.names)
        self._follow(lookups.modules, True)
        # The app may have added methods to tensors.
        self._add_owner(torch().Tensor)

    def _follow_names(self, namespace: dict[str, Any], names: set[str], prefix: str = "") -> None:
        for name in sorted((names & namespace.keys()) - _MODULE_ATTRIBUTES):
            # Lookups has found the variables that are read through these.
            if not (name in VARIABLE_READERS and namespace[name] is getattr(os, name)):
                self._follow((prefix + name, namespace[name]), True)

    def _visit_module(self, module: Any) -> None:
        self._add(name := vars(module).get("__name__"))
        path = vars(module).get("__file__") or ""
        if path.endswith(".so") and not is_library(str(name)):
            self._add(bridge.library_id(path))
        else:
            self._follow([type(module)] * is_apps(module), True)
            self._add_owner(module)

    def _add_owner(self, owner: Any) -> None:
        if type(owner).__name__ == "_OpNamespace":
            self._op_namespaces.add(owner.name)
        else:
            self._owners.setdefault(id(owner), (owner, set()))

    def _match_names(self) -> None:
        """Follows the attributes that any function names, and that were not followed yet."""
        for owner, followed in (owners := list(self._owners.values())):
            namespace = dict(vars(owner))
            is_module = issubclass(type(owner), types.ModuleType)
            if is_module and not is_library(str(namespace.get("__name__"))):
                names = {*(namespace if self._computes_attributes else self._names), "__getattr__"}
                self._follow_names(namespace, names - followed, f"{namespace.get('__name__')}.")
            else:
                names = self._names & namespace.keys()
                for name in sorted(names - followed):
                    self._search_attribute(owner, name, namespace[name])
            followed |= names
        if len(self._owners) > len(owners):
            self._match_names()

    def _search_attribute(self, owner: Any, name: str, value: Any) -> None:
        """Looks for what the app has put in a library. A library's own objects add nothing."""
        if issubclass(type(value), types.ModuleType | type) and not is_apps(value):
            self._add_owner(value)
        elif owner is sys and name in ("argv", "orig_argv"):
            self._follow([value], True)
        elif callable(value) or type(value) in _WRAPPERS:
            self._follow([value], False)

    def _find_ops(self) -> None:
        if id(torch().ops) in self._owners or self._op_namespaces or "ops" in self._names:
            namespaces = self._names | self._op_namespaces
            for overload in torch()._C._dispatch_get_all_op_names():
                namespace, _, name = (op := overload.partition(".")[0]).partition("::")
                if namespace in namespaces and (self._computes_attributes or name in self._names):
                    self.ops.add(op)

    def _visit_class(self, kind: type, by_app: bool) -> None:
        if is_apps(kind):
            self._add(kind.__qualname__)
            self._follow((type(kind), *kind.__bases__, *objects.flatten(vars(kind))), True)
            self._add_extension(kind)
            return
        if by_app:
            self._add(kind.__module__, kind.__qualname__)
            self._add_owner(kind)
        if issubclass(kind, torch().autograd.Function):
            # torch makes such a class around an op's backward.
            self._follow(objects.flatten(vars(kind)), False)

    def _add_extension(self, item: Any) -> None:
        module = sys.modules.get(getattr(item, "__module__", None) or "")
        path = getattr(module, "__file__", None) or ""
        if path.endswith(".so") and not is_library(item.__module__):
            self.has_app_code = True
            self._add(bridge.library_id(path))

    def _visit_instance(self, item: Any) -> None:
        if issubclass(type(item), torch().Tensor):
            raise Bypass("op-code-unknown", "an op's functions refer to a tensor")
        if op := op_name(item):
            self._add(op, objects.attribute(item, "_overloadname"))
            self.ops.add(op)
            return
        if type(item) is types.BuiltinFunctionType:
            self._add_extension(item)
        self._add(len(parts := objects.parts_of(item)))
        self._follow((type(item), *parts), True)

    def _search_instance(self, item: Any) -> None:
        """Looks for the app's code in an object that a library made and holds."""
        kind = type(item)
        if (items := objects.items_of(item, _MAX_HELD_ITEMS)) is not None:
            self._follow(items, False)
        elif kind is functools.partial:
            self._follow((item.func, item.args, item.keywords), is_apps(item.func))
        elif kind is types.MethodType:
            self._follow((item.__func__, item.__self__), False)
        elif kind is types.BuiltinFunctionType:
            self._add_extension(item)
            self._follow([item.__self__] * issubclass(type(item.__self__), type), False)
        elif kind.__module__.startswith("torch._library") or kind.__name__ in _NAMESPACES:
            self._follow(objects.state_of(item), False)
        elif (callable(item) or kind in _WRAPPERS) and not op_name(item):
            self._follow((objects.attribute(item, name) for name in _WRAPPED_ATTRIBUTES), False)


def _is_option(value: Any) -> bool:
    """Returns whether a value in a library's wrapper may be the app's choice, like vmap's axes."""
    if type(value) is tuple:
        return all(map(_is_option, value))
    return is_plain(value) or type(value) is torch().autocast
