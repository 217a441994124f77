"""Reads nested YAML, in which a repeated key is a mistake and not an override."""

from pathlib import Path
from typing import Any

import yaml

from camvr.errors import InputError, first_line
from camvr.files import read_text


class _RepeatedKey(yaml.MarkedYAMLError):
    pass


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise _RepeatedKey(problem=f"the key '{key.value}' appears twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        # Left as text, `save_strategy: no` is read by the setting's own type, and a title may be a date.
        if node.tag.endswith(":bool") and str(node.value).lower() == "no":
            return "no"
        return node.value if node.tag.endswith(":timestamp") else super().construct_object(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.load(read_text(path), _Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line, cause = f":{mark.line + 1}" if mark else "", getattr(error, "problem", None) or first_line(error)
        problem = f"{cause}. Keep one" if isinstance(error, _RepeatedKey) else f"is not valid YAML ({cause})"
        raise InputError(f"{path}{line}: {problem}.") from error
    if not isinstance(values, dict):
        raise InputError(f"{path}: must be lines of `key: value`.")
    return values
