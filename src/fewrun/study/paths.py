"""A description that was built in Python, with values changed at dotted paths."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewrun.errors import InputError
from fewrun.schema import Described
from fewrun.study.document import Key, Keys, dotted
from fewrun.study.template import matches


def as_table(node: Any) -> Any:
    """Nested tables and lists, as a study file would give them, with the defaults filled in."""
    if isinstance(node, Described):
        node = {name: value for name in type(node).model_fields if (value := getattr(node, name)) is not None}
    if isinstance(node, Mapping):
        return {key: as_table(value) for key, value in node.items()}
    if isinstance(node, np.ndarray):
        return node.tolist()
    return [as_table(value) for value in node] if isinstance(node, list | tuple) else node


def targets(table: dict[str, Any], path: str) -> dict[str, Keys]:
    """Where a path leads, by the name of the input: one for each match of a `*`."""
    found = {}
    for keys, value in matches(table, path):
        name = dotted(keys) if "*" in path else path
        if isinstance(value, list) and len(value) == 1:  # one value in place of a list of them
            keys, value = (*keys, 0), value[0]
        if isinstance(value, dict | list):
            raise InputError(f"names several values; choose one, or all of them with '{name}.*'")
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise InputError(f"leads to {value!r:.60}, which is not a number; name one that is")
        found[name] = keys
    return found


def changed(node: Any, changes: Mapping[Keys, Any]) -> Any:
    """A copy with all `changes` made at once, and checked again along the way to each."""
    if () in changes:
        return changes[()]
    below: dict[Key, dict[Keys, Any]] = {}
    for keys, value in changes.items():
        below.setdefault(keys[0], {})[keys[1:]] = value
    if isinstance(node, Described):
        own = {name: getattr(node, name) for name in node.model_fields_set}
        return type(node)(**own | {str(key): changed(getattr(node, str(key)), each) for key, each in below.items()})
    if isinstance(node, Mapping):
        return {**node, **{key: changed(node.get(key, {}), each) for key, each in below.items()}}
    return [changed(value, below[index]) if index in below else value for index, value in enumerate(node)]
