"""What segment.launch.py starts. Standard library and PyYAML alone: `ros2 launch` runs outside our environment."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from informer_model.core.errors import InformerError
from informer_model.media.topics import output_namespaces

ARGUMENTS = {
    "image_topics": "Camera topics, as /a/image_raw or [/a/image_raw, /b/image_raw]",
    "params_file": "A parameter file, applied over config/segmenter.yaml",
    "input": "A bag or a video to replay into the node",
    "loop": "true repeats the input; by default it does with rviz:=true",
    "rviz": "true opens RViz with the camera, the colours and the overlay",
    "model": "starter, a model folder, an exported .onnx file or hf:owner/name",
    "backend": "auto, torch, cpu or tensorrt",
    "precision": "auto, fp32 or half",
    "size": "The network's input: WxH, or the short side",
}
_LAYOUT_CAMERA, _LAYOUT_OUTPUTS = "/camera/image_raw", "/camera/segmentation"


class Process(NamedTuple):
    package: str
    executable: str
    arguments: list[str]
    parameters: list[str]
    essential: bool = False  # Its end, even a clean one, ends the launch.


def _flag(given: Mapping[str, str], name: str, default: bool) -> bool:
    text = given.get(name, "").strip().lower()
    if text not in ("", "true", "false", "1", "0"):
        raise InformerError(f"{name}:={given[name]} is neither true nor false.")
    return text in ("true", "1") if text else default


def _existing(given: Mapping[str, str], name: str) -> str:
    path = Path(given[name]).expanduser().absolute()
    if not path.exists():
        raise InformerError(f"{name}:={given[name]} does not exist. Check the path.")
    return str(path)


def _parameters_in(path: str, node: str) -> dict[str, Any]:
    try:
        content = yaml.safe_load(Path(path).read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InformerError(f"Cannot read {path}: {' '.join(str(error).split())}") from None
    keys = ("/**", "/*", "/**/segmenter", "/*/segmenter", node[1:], node)
    sections = [content.get(key) for key in keys] if isinstance(content, dict) else []
    found = [
        section["ros__parameters"]
        for section in sections
        if isinstance(section, dict) and section.get("ros__parameters")
    ]
    if not found:
        raise InformerError(
            f"{path} has nothing for this node. Put its parameters under `{node}:` and `ros__parameters:`."
        )
    return {name: value for parameters in found for name, value in parameters.items()}


def _topic_list(given: str | list[str]) -> list[str]:
    # Whatever brackets, quotes and commas survive the user's shell.
    return given.translate(str.maketrans("[],'\"", "     ")).split() if isinstance(given, str) else given


def _scratch_file(folder: Path, name: str, text: str) -> str:
    (folder / name).write_text(text, encoding="utf-8")
    return str(folder / name)


def plan(given: Mapping[str, str], share: Path, scratch: Path | None = None) -> list[Process]:
    """`given` holds the launch arguments, empty where the user gave none. Raises InformerError for a bad one."""
    scratch = scratch or Path(tempfile.mkdtemp(prefix="informer_launch_"))
    namespace = f"/{given.get('ros_namespace', '').strip('/')}".rstrip("/")  # set by an including launch file
    node = f"{namespace}/segmenter"
    files = [
        str(share / "config/segmenter.yaml"),
        *([_existing(given, "params_file")] if given.get("params_file") else []),
    ]
    overrides: dict[str, Any] = {
        name: given[name] for name in ("model", "backend", "precision", "size") if given.get(name)
    }
    if given.get("image_topics"):
        overrides["image_topics"] = _topic_list(given["image_topics"])
    topics = _topic_list(
        (dict(item for file in files for item in _parameters_in(file, node).items()) | overrides)["image_topics"]
    )
    if not topics:
        raise InformerError("image_topics is empty. Give at least one camera topic.")
    if overrides:
        # Quoted, so that text stays text. Under the node's name, since ROS ranks that above a later wildcard.
        text = yaml.safe_dump({node: {"ros__parameters": overrides}}, default_style='"', allow_unicode=True)
        files.append(_scratch_file(scratch, "arguments.yaml", text))

    processes = [Process("informer_ros", "segmenter", [], files, essential=True)]
    rviz = _flag(given, "rviz", False)
    if given.get("input"):
        arguments = [_existing(given, "input"), *["--loop"] * _flag(given, "loop", rviz)]
        processes.append(Process("informer_ros", "replay", arguments, []))
    if rviz:
        topics = [topic if topic.startswith("/") else f"{namespace}/{topic}" for topic in topics]
        layout = _layout((share / "config/segmenter.rviz").read_text(encoding="utf-8"), topics)
        processes.append(Process("rviz2", "rviz2", ["-d", _scratch_file(scratch, "segmenter.rviz", layout)], []))
    return processes


def _layout(template: str, topics: list[str]) -> str:
    """The layout, pointed at the first camera."""
    camera, namespace = next(iter(output_namespaces(topics).items()))
    layout = yaml.safe_load(template)
    for display in layout["Visualization Manager"]["Displays"]:
        if topic := display.get("Topic"):
            topic["Value"] = (
                camera if topic["Value"] == _LAYOUT_CAMERA else topic["Value"].replace(_LAYOUT_OUTPUTS, namespace)
            )
    return yaml.safe_dump(layout)
