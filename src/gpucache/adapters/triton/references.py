"""Describes the code and the values that a kernel can reach, in text that is the same in every
process. Triton's own key misses many: attributes, defaults, and the contents of containers.

Triton's functions and classes count by name, since its release is in the key. The app's count by
their code, and by what that names in turn. Anything else bypasses the compile."""

import ast
import builtins
import dis
import functools
import hashlib
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

from ..faults import Bypass
from ..python_code import DottedName, closure_of, names_in
from .own_files import triton

# The modules whose functions depend only on their arguments, but for _IMPURE_BUILTINS.
_LIBRARIES = frozenset(
    """triton builtins math operator _operator functools _functools itertools collections copy
    dataclasses enum abc typing types reprlib""".split()  # noqa: SIM905
)
_IMPURE_BUILTINS = ("open", "input", "eval", "exec", "globals", "__import__")
_SINGLETONS = (type(None), type(...), type(NotImplemented))
_PLAIN = (*_SINGLETONS, bool, int, float, complex, str, bytes, range, slice)
_CONTAINERS = (tuple, list, dict, set, frozenset)
# The C types whose instances have no state that `_instance` can't see.
_TRANSPARENT = (object, types.SimpleNamespace, int, float, str, *_CONTAINERS)
_WRAPPERS = {
    "method": ("__func__", "__self__"),
    "BoundConstexprFunction": ("__func__", "__self__"),
    "staticmethod": ("__func__",),
    "classmethod": ("__func__",),
    "property": ("fget",),
    "cached_property": ("func",),
    "partial": ("func", "args", "keywords"),
    "_lru_cache_wrapper": ("__wrapped__",),
}
_FIELDS = ("member_descriptor", "getset_descriptor", "_tuplegetter")
_ABSENT = object()


def is_jit(value: Any) -> bool:
    return isinstance(value, triton().JITFunction)


class References:
    def __init__(self) -> None:
        self.globals: set[str] = set()  # "name=value" for the constants among them, for `explain`
        # By id. Keeping the object keeps its id from being reused.
        self._texts: dict[int, tuple[str, Any]] = {}

    def text(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        if id(value) not in self._texts:
            self._texts[id(value)] = f"cycle {len(self._texts)}", value
            self._texts[id(value)] = self._describe(value), value
        return self._texts[id(value)][0]

    def _list(self, values: Iterable[Any]) -> str:
        return ", ".join(map(self.text, values))

    def _describe(self, value: Any) -> str:
        kind, language = type(value), triton().language
        if value is _ABSENT:
            return "absent"
        if kind is language.constexpr:
            return f"constexpr[{self.text(value.value)}]"
        if kind is language.dtype or _is_foreign_constant(value):
            return repr(value)
        if kind.__name__ in _WRAPPERS and _is_library(kind.__module__):
            parts = (getattr(value, name) for name in _WRAPPERS[kind.__name__])
            return f"{kind.__name__}({self._list(parts)})"
        if is_jit(value):
            return self._jit_function(value)
        if kind.__name__ == "ConstexprFunction" and _is_library(kind.__module__):
            return self.text(value.fn)
        if kind is types.FunctionType:
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, types.ModuleType):
            return _library_name(value.__name__)
        if kind is types.BuiltinFunctionType:
            if value.__name__ in _IMPURE_BUILTINS:
                raise _untracked(value.__name__)
            return f"{self.text(value.__self__)}.{value.__name__}"
        if kind in (types.MethodDescriptorType, types.WrapperDescriptorType):
            return f"{self.text(value.__objclass__)}.{value.__name__}"
        return self._instance(value)

    def _jit_function(self, function: Any) -> str:
        if _is_library(module := function.fn.__globals__.get("__name__")):
            return f"{module}.{function.__name__}"
        scope = function.get_capture_scope()
        paths, assigned = _paths_in_source(function.src)
        # A local hides a global only once it is assigned, and until then Triton may read these.
        readable = triton().language.constexpr, triton().language.dtype, triton().JITFunction
        if getattr(triton().knobs.compilation, "allow_non_constexpr_globals", False):
            readable += _PLAIN + _CONTAINERS  # type: ignore[assignment]
        return _digest(
            function.__name__,
            function.src,
            function.starting_line_number,
            function.noinline,
            self._defaults(function.fn),
            *(
                self._global(scope, path)
                for path in paths
                if path[0] in scope
                and (path[0] not in assigned or isinstance(scope[path[0]], readable))
            ),
        )

    def _function(self, function: Any) -> str:
        code, module = function.__code__, function.__globals__.get("__name__")
        cells = dict(zip(code.co_freevars, closure_of(function, _ABSENT), strict=True))
        if _is_library(module):
            # It may be a wrapper around the app's code.
            held = self._list(filter(callable, cells.values()))
            return f"{module}.{function.__qualname__}({held})"
        if str(module).partition(".")[0] in sys.stdlib_module_names:
            raise _untracked(f"{module}.{function.__name__}")
        steps, paths = _read_code(code)
        scope = {**vars(builtins), **function.__globals__, **cells}
        named = (self._global(scope, path) for path in paths if path[0] in scope)
        return _digest(function.__name__, steps, self._defaults(function), *named)

    def _defaults(self, function: Any) -> str:
        return self._list((function.__defaults__, function.__kwdefaults__))

    def _global(self, scope: dict[str, Any], path: DottedName) -> str:
        value = scope[path[0]]
        for name in path[1:]:
            attribute = getattr(value, name, _ABSENT)
            # Triton looks for the attributes of a constexpr in its value.
            if attribute is _ABSENT and not isinstance(value, types.ModuleType):
                break
            value = attribute
        text = f"{'.'.join(path)}={self.text(value)}"
        if type(value) in (*_PLAIN, triton().language.constexpr):
            self.globals.add(text)
        return text

    def _class(self, kind: type) -> str:
        # An aggregate is Triton's class under the app's name.
        if _is_library(kind.__module__):
            return f"{kind.__module__}.{kind.__qualname__}"
        if kind.__module__.partition(".")[0] in sys.stdlib_module_names or _is_native(kind):
            raise _untracked(f"{kind.__module__}.{kind.__qualname__}")
        members = [pair for pair in vars(kind).items() if _is_declared(*pair)]
        return _digest(kind.__name__, self._list(kind.__bases__), self._list(members))

    def _instance(self, value: Any) -> str:
        kind = type(value)
        if kind.__module__.startswith("triton._C") and hasattr(kind, "__members__"):
            return f"{kind.__name__}.{value.name}"
        natives = set(filter(_is_native, kind.__mro__))
        has_state = hasattr(value, "__dict__") or hasattr(kind, "__slots__") or natives != {object}
        if not (has_state and natives <= set(_TRANSPARENT)):
            raise _untracked(f"an object of type {kind.__name__}")
        parts = [base.__repr__(value) for base in (int, float, str) if isinstance(value, base)]
        if isinstance(value, set | frozenset):
            # Each item apart, since the order of a set differs between processes.
            parts += sorted(References().text(item) for item in value)
        elif isinstance(value, _CONTAINERS):
            parts.append(self._list(value.items() if isinstance(value, dict) else value))
        parts += (f"{name}={self.text(item)}" for name, item in _attributes(value))
        return f"{self.text(kind).removeprefix('builtins.')}({', '.join(parts)})"


def _untracked(what: str) -> Bypass:
    return Bypass("untracked-input", f"the kernel refers to {what}")


def _digest(name: str, *parts: object) -> str:
    return f"{name}:{hashlib.sha256(ascii(parts).encode()).hexdigest()}"


def _is_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _library_name(module: str) -> str:
    if not _is_library(module):
        raise _untracked(f"the whole of the module {module}")
    return module


def _is_native(kind: type) -> bool:
    new = vars(kind).get("__new__")
    return isinstance(new, types.BuiltinFunctionType) and new.__self__ is kind


def _is_foreign_constant(value: Any) -> bool:
    """Returns whether the value is a dtype or a scalar of torch or NumPy."""
    names = {f"{kind.__module__}.{kind.__name__}" for kind in type(value).__mro__}
    return bool(names & {"torch.dtype", "numpy.dtype", "numpy.number", "numpy.bool"})


def _is_declared(name: str, member: Any) -> bool:
    """Tells a class's members from what Python keeps there for itself, some of it lazily."""
    if type(member).__name__ in _FIELDS or name.startswith(("__annotat", "_abc_")):
        return False
    is_special = name[0] == name[-1] == "_" and not name.startswith("__aggregate")
    return not is_special or callable(member) or isinstance(member, classmethod | property)


def _attributes(value: Any) -> Iterator[tuple[str, Any]]:
    yield from sorted(getattr(value, "__dict__", {}).items())
    for kind in type(value).__mro__:
        if "__slots__" in vars(kind):
            for name, slot in vars(kind).items():
                if type(slot) is types.MemberDescriptorType:
                    yield name, getattr(value, name, _ABSENT)


@functools.lru_cache(maxsize=1024)
def _paths_in_source(source: str) -> tuple[list[DottedName], set[str]]:
    """Returns the dotted names in a function's body, but for its parameters, and the names that it
    assigns. The source counts and not the bytecode, since an app may replace it."""
    function: Any = ast.parse(source).body[0]
    parameters = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    paths, assigned = names_in(function.body)
    return [path for path in paths if path[0] not in parameters], assigned


@functools.lru_cache(maxsize=1024)
def _read_code(code: types.CodeType) -> tuple[str, list[DottedName]]:
    """Returns a digest of bytecode, without its file or lines, and the dotted names in it."""
    steps: list[object] = [code.co_code, code.co_varnames, code.co_names, code.co_argcount]
    paths: list[DottedName] = []
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            digest, inner = _read_code(constant)
            steps.append(digest)
            paths += inner
        else:
            steps.append(References().text(constant))
    is_in_path = False
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            paths.append((step.argval,))
            is_in_path = True
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and is_in_path:
            paths[-1] += (step.argval,)
        elif step.opname != "EXTENDED_ARG":
            is_in_path = False
            if step.opname == "IMPORT_NAME":
                _library_name(step.argval)
    return _digest("code", steps), sorted(set(paths))
