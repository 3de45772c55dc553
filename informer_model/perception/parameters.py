"""Settings for a run without ROS, from the node's own parameter file."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import NamedTuple

from informer_model.core.errors import InformerError
from informer_model.core.parameter_files import namespace_in, read_parameters
from informer_model.perception.settings import OF_ROS, NodeSettings, parse_settings

log = logging.getLogger(__name__)


class Parameters(NamedTuple):
    settings: NodeSettings = NodeSettings()  # `model_fields_set` tells what the file gave
    namespace: str = ""
    path: Path | None = None

    @classmethod
    def read(cls, path: Path) -> Parameters:
        namespace = namespace_in(path)
        given = {name: value for name, value in read_parameters(path, namespace).items() if not name.startswith(OF_ROS)}
        try:
            settings, foreign = parse_settings(given)
        except InformerError as error:
            raise InformerError(f"{path}: {error}") from None
        if foreign:
            log.warning("Ignoring parameters that the node does not have: %s", ", ".join(foreign))
        absolute = {
            name: [topic if topic.startswith("/") else f"{namespace}/{topic}" for topic in getattr(settings, name)]
            for name in settings.model_fields_set & {"image_topics", "lidar_topics"}
        }
        return cls(settings.model_copy(update=absolute), namespace, path)
