"""Settings from ROS parameters."""

from __future__ import annotations

import array
from collections.abc import Iterator
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node

from informer_ros.settings import NodeSettings, parse_settings

_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides")


def read_settings(node: Node) -> NodeSettings:
    """The node must declare its overrides automatically, or a misspelt one would go unseen."""
    given = {
        name: list(parameter.value) if isinstance(parameter.value, array.array) else parameter.value
        for name, parameter in node.get_parameters_by_prefix("").items()
        if not name.startswith(_OF_ROS)
    }
    settings, foreign = parse_settings(given)
    if foreign:
        node.get_logger().warning(f"Ignoring parameters that this node does not have: {', '.join(foreign)}")
    for name, value in _flatten(settings.model_dump(exclude={"cameras"})):
        if name not in given and value != []:  # An empty list has no type.
            node.declare_parameter(name, value)

    def refuse_changes(changes: list[Any]) -> SetParametersResult:
        allowed = all(change.name.startswith(_OF_ROS) for change in changes)
        return SetParametersResult(successful=allowed, reason="" if allowed else "Read at start: restart the node.")

    node.add_on_set_parameters_callback(refuse_changes)
    return settings


def _flatten(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        yield from _flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
