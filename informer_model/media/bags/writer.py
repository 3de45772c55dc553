"""A zstd MCAP bag that Humble can open too, and that still opens after Ctrl-C or a full disk."""

from __future__ import annotations

import struct
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

import yaml
from rosbags import interfaces as ros
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.rosbag2.metadata import dump_qos_v8

from informer_model.core.files import write_text
from informer_model.media.bags.reader import scan_mcap
from informer_model.media.bags.types import typestore

_METADATA_VERSION: Final = 8  # Humble cannot read the QoS entries of version 9.
_FOREVER = ros.QosTime(9223372036, 854775807)
_LATCHED = ros.Qos(
    ros.QosHistory.KEEP_LAST,
    100,  # /tf_static may hold a message from each of many publishers
    ros.QosReliability.RELIABLE,
    ros.QosDurability.TRANSIENT_LOCAL,
    _FOREVER,
    _FOREVER,
    ros.QosLiveliness.AUTOMATIC,
    _FOREVER,
    avoid_ros_namespace_conventions=False,
)
_RESERVE_BYTES = 256 << 10
_MAGIC = b"\x89MCAP0\r\n"
_RECORD = struct.Struct("<BQ")
_DATA_END, _FOOTER = 0x0F, 0x02
# A data-end record and a footer of zeros: no checksums and no index.
_ENDING = _RECORD.pack(_DATA_END, 4) + bytes(4) + _RECORD.pack(_FOOTER, 20) + bytes(20) + _MAGIC


class BagWriter:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._writer = Writer(folder, version=_METADATA_VERSION, storage_plugin=StoragePlugin.MCAP)
        self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        self._writer.open()
        self._connections: dict[str, Any] = {}
        self._reserve = folder / ".reserve"

    def reserve_space(self) -> None:
        """Held back so that the bag can be ended and described when the disk fills."""
        self._reserve.write_bytes(bytes(_RESERVE_BYTES))

    def write(self, topic: str, type: str, log_time: int, message: Any, latched: bool = False) -> None:
        """`message` is an object of the type store, or its serialized bytes."""
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, type, typestore=typestore(), offered_qos_profiles=[_LATCHED] * latched
            )
        data = message if isinstance(message, bytes) else typestore().serialize_cdr(message, type)
        self._writer.write(self._connections[topic], log_time, data)

    def close(self, status: str) -> None:
        self._writer.set_custom_data("informer_status", status)
        self._writer.close()
        self._reserve.unlink(missing_ok=True)

    def salvage(self) -> Counter[str]:
        """After a failed write: cut the file back to whole records, end it, and count its messages by topic."""
        with suppress(OSError):
            self._writer.abort()
        self._reserve.unlink(missing_ok=True)
        path = next(self.folder.glob("*.mcap"))
        _end_mcap(path)
        counts: Counter[str] = Counter()
        first, last = 2**63, 0
        for record in scan_mcap(path):
            counts[record.topic] += 1
            first, last = min(first, record.log_time), max(last, record.log_time)
        first = min(first, last)
        extent = {
            "starting_time": {"nanoseconds_since_epoch": first},
            "duration": {"nanoseconds": last - first},
            "message_count": counts.total(),
        }
        metadata = {
            "version": _METADATA_VERSION,
            "storage_identifier": "mcap",
            "relative_file_paths": [path.name],
            "topics_with_message_count": [self._describe(topic, count) for topic, count in counts.items()],
            "compression_format": "",
            "compression_mode": "",
            "files": [{"path": path.name, **yaml.safe_load(yaml.safe_dump(extent))}],  # a copy, to avoid YAML anchors
            "custom_data": {"informer_status": "unfinished"},
            "ros_distro": "rosbags",
            **extent,
        }
        write_text(self.folder / "metadata.yaml", yaml.safe_dump({"rosbag2_bagfile_information": metadata}))
        return counts

    def _describe(self, topic: str, count: int) -> dict[str, Any]:
        connection = self._connections[topic]
        description = {
            "name": topic,
            "type": connection.msgtype,
            "serialization_format": "cdr",
            "offered_qos_profiles": dump_qos_v8(connection.ext.offered_qos_profiles),
            "type_description_hash": connection.digest,
        }
        return {"topic_metadata": description, "message_count": count}


def _end_mcap(path: Path) -> None:
    room, end = path.stat().st_size - len(_ENDING), len(_MAGIC)
    with path.open("r+b") as file:
        while file.seek(end) + _RECORD.size <= path.stat().st_size:
            opcode, length = _RECORD.unpack(file.read(_RECORD.size))
            if opcode == _DATA_END or (end + _RECORD.size + length > room and end > len(_MAGIC)):
                break
            end += _RECORD.size + length
        file.truncate(end)
        file.seek(end)
        file.write(_ENDING)
