"""Takes objects apart without running the app's code, and tells the app's from a library's."""

import builtins
import functools
import gc
import hashlib
import os
import sys
import types
from collections import OrderedDict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..faults import Bypass
from .installation import torch

_LIBRARIES = ("torch", "torchgen", "functorch", "triton", "numpy", "sympy", "typing_extensions")
_STANDARD_FOLDER = os.path.dirname(os.__file__) + "/"
_PLAIN = (type(None), bool, int, float, complex, str, bytes, type(...), range)
_CONTAINERS = (OrderedDict, dict, list, tuple, set, frozenset, deque)
_BASE_TYPE_FLAG = 1 << 10  # Py_TPFLAGS_BASETYPE, which every class written in Python has
# What torch runs only on real tensors, and what Python keeps for itself or fills in lazily.
_SKIPPED_ATTRIBUTES = frozenset(
    """_backend_fns _init_fn _lib __dict__ __weakref__ __module__ __doc__ __firstlineno__ _abc_impl
    __slotnames__ __annotations__ __annotate_func__ __annotations_cache__ __dataclass_fields__
    _value2member_map_ __vectorcalloffset__""".split()  # noqa: SIM905
)
Reader = Callable[[Any], list[Any]]


@functools.cache
def is_library(module_name: str) -> bool:
    top = module_name.partition(".")[0]
    path = getattr(sys.modules.get(top), "__file__", None) or _STANDARD_FOLDER
    is_standard = top in sys.stdlib_module_names and path.startswith(sys.base_prefix)
    return is_standard or top in (*_LIBRARIES, "pybind11_builtins", __name__.partition(".")[0])


def is_apps(item: Any) -> bool:
    kind = type(item)
    if kind is types.FunctionType:
        return not is_library(str(item.__globals__.get("__name__")))
    return not is_library(str((item if issubclass(kind, type) else kind).__module__))


def is_plain(item: Any) -> bool:
    return type(item) in _PLAIN or type(item) is torch().dtype


def op_name(item: Any) -> str | None:
    """Returns "namespace::name" if the object stands for an op."""
    if not str(type(item).__module__).startswith("torch."):
        return None
    if isinstance(item, torch()._ops.OpOverload):
        return str(item._schema.name)
    if isinstance(item, torch()._ops.OpOverloadPacket):
        return str(item._qualified_op_name)
    return item._qualname if type(item).__name__ == "CustomOpDef" else None


def is_public_function(item: Any) -> bool:
    """Returns whether this is one of torch's operations, and not a wrapper that torch has made."""
    if type(item) is functools.partial:
        return is_public_function(item.func)
    if type(item) is types.FunctionType:
        return item.__module__ in ("torch.functional", "torch.nn.functional")
    return type(item) is types.BuiltinFunctionType or bool(op_name(item))


def attribute(item: Any, name: str) -> Any:
    try:
        return object.__getattribute__(item, name)
    except AttributeError:
        return None


def flatten(attributes: Mapping[str, Any]) -> list[Any]:
    pairs = list(attributes.items())
    return [part for pair in pairs if pair[0] not in _SKIPPED_ATTRIBUTES for part in pair]


def state_of(item: Any) -> list[Any]:
    """Returns the name and the value of each slot and each attribute."""
    state: dict[str, Any] = {}
    for kind in type(item).__mro__:
        for name, slot in vars(kind).items():
            if type(slot) is types.MemberDescriptorType or name == "__dict__":
                with suppress(AttributeError):
                    value = slot.__get__(item)
                    state.update(value if name == "__dict__" else {name: value})
    return flatten(state)


def items_of(item: Any, limit: int = sys.maxsize) -> list[Any] | None:
    """Returns what a built-in container holds, or None for any other object and above `limit`."""
    base: Any = next((base for base in _CONTAINERS if issubclass(type(item), base)), None)
    if not base or base.__len__(item) > limit:
        return None
    if base in (OrderedDict, dict):
        # exec() puts Python's built-ins in the dict that it is given.
        pairs = [pair for pair in list(base.items(item)) if pair[1] is not vars(builtins)]
        return [part for pair in pairs for part in pair]
    if base in (set, frozenset):
        return sorted(base.__iter__(item), key=_place_in_set)
    return list(base.__iter__(item))


def _place_in_set(item: Any) -> str:
    """Orders a set without its hashes. A tie can only cost a miss."""
    if is_plain(item):
        return ascii(item)
    if issubclass(type(item), type):
        return str(item.__qualname__)
    if op := op_name(item):
        return f"{op} {attribute(item, '_overloadname')}"
    names = [attribute(item, "__qualname__"), attribute(item, "_name_")]
    return str([_place_in_set(part) for part in (items_of(item) or names)])


def _attributes(names: str) -> Reader:
    return lambda item: [attribute(item, name) for name in names.split()]


def _text(item: Any) -> list[Any]:
    base = next(base for base in type(item).__mro__ if not is_apps(base))
    return [base.__repr__(item)]  # type: ignore[call-arg]


def _array(item: Any) -> list[Any]:
    if item.dtype.hasobject or is_apps(item) or hasattr(item, "mask"):
        raise _unknown(item)
    return [item.shape, item.strides, str(item.dtype), hashlib.sha256(item.tobytes()).digest()]


def _builtin(item: Any) -> list[Any]:
    owner = item.__self__
    is_bound = not issubclass(type(owner), types.ModuleType) and not any(
        word in type(owner).__name__ for word in ("PyCapsule", "pybind11")
    )
    return [item.__module__, item.__qualname__, owner if is_bound else None]


def _nothing(item: Any) -> list[Any]:
    return []


# The libraries' classes whose instances can be keyed, and how to read all that decides what one
# does. A name is a class's, without its submodule, and serves its subclasses too.
_READERS: dict[str, Reader] = {
    name: reader
    for names, reader in {
        """builtins.int builtins.float builtins.complex builtins.str builtins.bytes
        builtins.bytearray builtins.NotImplementedType decimal.Decimal fractions.Fraction
        pathlib.PurePath datetime.timedelta numpy.dtype triton.dtype torch.device torch.layout
        torch.memory_format torch.qscheme torch.finfo torch.iinfo""": _text,
        """types.SimpleNamespace argparse.Namespace collections.ChainMap collections.UserDict
        collections.UserList functools.partialmethod types.DynamicClassAttribute torch.Module
        torch.Placement triton.Config dataclasses._DataclassParams""": state_of,
        """logging.Logger logging.LoggerAdapter _thread.lock _thread.RLock torch.Library
        __future__._Feature dataclasses._MISSING_TYPE
        dataclasses._HAS_DEFAULT_FACTORY_CLASS""": _nothing,
        """builtins.method_descriptor builtins.wrapper_descriptor builtins.getset_descriptor
        builtins.member_descriptor builtins.classmethod_descriptor""": _attributes("__qualname__"),
        """typing._Final typing.TypeVar typing.Union types.GenericAlias
        types.UnionType""": _attributes("_name __name__ __origin__ __args__"),
        "builtins.method builtins.staticmethod builtins.classmethod": _attributes(
            "__func__ __self__"
        ),
        "builtins.builtin_function_or_method": _builtin,
        "builtins.mappingproxy": gc.get_referents,
        "builtins.property": _attributes("fget fset fdel"),
        "builtins.slice": _attributes("start stop step"),
        "_contextvars.ContextVar": lambda item: [item.get(None)],
        "_thread._local": lambda item: flatten(vars(item)),
        "_collections._tuplegetter collections._tuplegetter": lambda item: [item.__reduce__()[1]],
        "collections.defaultdict": _attributes("default_factory"),
        "enum.Enum": _attributes("_name_ _value_"),
        "functools.partial functools.cached_property": _attributes("func args keywords"),
        "functools._lru_cache_wrapper": _attributes("__wrapped__"),
        "triton.constexpr": _attributes("value"),
        "re.Pattern": _attributes("pattern flags"),
        "numpy.ndarray numpy.generic": _array,
        "numpy.ufunc numpy._ArrayFunctionDispatcher torch.HigherOrderOperator": _attributes(
            "__name__"
        ),
        "torch.autocast": _attributes("device fast_dtype _enabled"),
        "triton.KernelInterface triton.JITCallable": _attributes(
            """fn src values configs keys reset_to_zero restore_value early_config_prune perf_model
            configs_top_k"""
        ),
    }.items()
    for name in names.split()
}


def parts_of(item: Any) -> list[Any]:
    """Returns all that an instance holds, besides its class. Raises Bypass if that is not known."""
    kind = type(item)
    names = (f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in kind.__mro__)
    readers = [_READERS[name] for name in names if name in _READERS]
    if kind is object or _nothing in readers:
        return []
    if "__entries" in vars(kind):  # an enum of pybind11's
        return [int(item)]
    items = items_of(item)
    if not readers and items is None and not (is_apps(item) and _is_written_in_python(kind)):
        raise _unknown(item)
    if is_apps(item) and state_of not in readers:
        readers.append(state_of)
    return [*(items or ()), *(part for reader in readers for part in reader(item))]


def _is_written_in_python(kind: type) -> bool:
    """Returns whether all of an instance's state is in its attributes."""
    return bool(kind.__flags__ & _BASE_TYPE_FLAG) and not any(
        type(vars(base).get("__new__")) is types.BuiltinFunctionType for base in kind.__mro__[:-1]
    )


def _unknown(item: Any) -> Bypass:
    return Bypass("op-code-unknown", f"an op's functions refer to a {type(item).__name__} object")
