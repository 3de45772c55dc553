"""YAML that users wrote. Standard library and PyYAML alone, since the launch file reads it too."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from informer_model.core.errors import InformerError

MAX_BYTES = 1 << 20
MAX_DEPTH = 50
MAX_VALUES = 100_000
_MERGE = "tag:yaml.org,2002:merge"


def _refusal(problem: str, mark: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


class _Loader(yaml.SafeLoader):
    """Refuses what PyYAML would drop silently, or work on without end."""

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._depth = 0
        self._extent: dict[yaml.Node, tuple[int, int]] = {}  # values and levels, with every alias expanded

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark, is_alias = self.peek_event().start_mark, self.check_event(yaml.AliasEvent)
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _refusal(f"it is nested over {MAX_DEPTH} levels deep", mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            self._measure(node)
        elif node not in self._extent:
            raise _refusal("an alias stands inside its own anchor", mark)
        return node

    def _measure(self, node: Any) -> None:
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node)
            children = [child for pair in node.value for child in pair]
        values = 1 + sum(self._extent[child][0] for child in children)
        levels = 1 + max((self._extent[child][1] for child in children), default=0)
        if levels > MAX_DEPTH:
            raise _refusal(f"its aliases are nested over {MAX_DEPTH} levels deep", node.start_mark)
        if values > MAX_VALUES:
            raise _refusal(f"it holds over {MAX_VALUES} values, with its aliases expanded", node.start_mark)
        self._extent[node] = values, levels

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, OverflowError):  # such as for 2026-13-45 or `!!int x`
            kind = node.tag.rpartition(":")[2].replace("timestamp", "date")
            problem = f"{str(node.value)[:40]!r} is no valid {kind}; put it in quotes if it is text"
            raise _refusal(problem, node.start_mark) from None


def _refuse_repeated_keys(mapping: yaml.MappingNode) -> None:
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE:
            if key.value in lines:
                problem = f"the key {key.value[:40]!r} is already given on line {lines[key.value]}; keep one of the two"
                raise _refusal(problem, key.start_mark)
            lines[key.value] = key.start_mark.line + 1


def _describe(error: Exception) -> str:
    if isinstance(error, yaml.reader.ReaderError):
        return f"at position {error.position} it is not UTF-8 text; save it as UTF-8"
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        problem = ", ".join(filter(None, (error.context, error.problem)))
        if "character '\\t'" in problem:
            problem = "a tab stands where YAML allows only spaces"
        return f"line {error.problem_mark.line + 1}: {problem}"
    return str(error)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """`origin` names the text in an error."""
    if len(text) > MAX_BYTES:
        raise InformerError(f"{origin} is over {MAX_BYTES >> 20} MB, too large for settings. Check the path.")
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # The last two: an escape that is no character.
        raise InformerError(f"{origin} is not valid YAML: {' '.join(_describe(error).split())[:300]}.") from None


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return parse_yaml(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise InformerError(f"Cannot read {path} ({error.strerror}). Check the path.") from None
