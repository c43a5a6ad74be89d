"""Reads what a Python function refers to, for the adapters that key the app's code."""

import ast
import types
from collections.abc import Iterable
from typing import Any

DottedName = tuple[str, ...]


def names_in(body: Iterable[ast.AST]) -> tuple[list[DottedName], set[str]]:
    """Returns the dotted names that a function's body reads, sorted, and the names it assigns."""
    read, assigned, nodes = set(), set(), list(body)
    while nodes:
        node, attributes = nodes.pop(), list[str]()
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            nodes += ast.iter_child_nodes(node)
        # A node that a framework has put into the tree may have no `ctx`.
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            assigned.add(node.id)
        else:
            read.add((node.id, *attributes))
    return sorted(read), assigned


def closure_of(function: types.FunctionType, unbound: Any) -> list[Any]:
    """Returns the values of the function's free variables, with `unbound` for an empty cell."""
    values = []
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:
            values.append(unbound)
    return values
