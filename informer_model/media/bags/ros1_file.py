"""A ROS 1 bag: through its index, or from its start where a killed recorder wrote none."""

from __future__ import annotations

import bz2
import io
import struct
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import IO, Any

import lz4.frame
from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from informer_model.media.bags import types
from informer_model.media.bags.records import MAX_UNPACKED_BYTES, Channel, Record, StorageFile

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"
_DECOMPRESSORS: dict[bytes, Any] = {b"bz2": bz2.BZ2Decompressor, b"lz4": lz4.frame.LZ4FrameDecompressor}
_HEADER = "std_msgs/msg/Header"


def _channel(topic: str, type: str, definition: bytes, latched: bool) -> Channel:
    return Channel(topic, types.canonical(type), "ros1", type, definition, latched=latched)


class Ros1File(StorageFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._reader: Any = None
        self._channels: dict[Any, Channel] = {}
        try:
            reader: Any = rosbag1.Reader(path)
            reader.open()
        except Exception as error:
            self.note_damage(error)
            self.counts.update(record.channel for record in self._scan())
            return
        self._reader = reader
        for item in reader.connections:
            channel = _channel(item.topic, item.msgtype, item.msgdef.data.encode(), bool(item.ext.latching))
            self._channels[item.id] = channel
            self.counts[channel] += item.msgcount

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        if self._reader is None:
            yield from (record for record in self._scan() if record.topic in topics)
        elif connections := [item for item in self._reader.connections if item.topic in topics]:
            try:
                for connection, log_time, data in self._reader.messages(connections):
                    yield Record(self._channels[connection.id], log_time, bytes(data))
            except Exception as error:  # From bz2, lz4 and the reader itself.
                self.note_damage(error)

    def _scan(self) -> Iterator[Record]:
        with self.path.open("rb") as file:
            file.seek(len(MAGIC))
            try:
                yield from self._read_records(file)
            except Exception as error:  # Any failure marks the end of what is readable.
                self.note_damage(error)

    def _read_records(self, file: IO[bytes]) -> Iterator[Record]:
        while file.read(1):
            file.seek(-1, io.SEEK_CUR)
            head = _fields(_sized(file))
            if head["op"] == _CHUNK and head["compression"] not in _DECOMPRESSORS:
                file.seek(4, io.SEEK_CUR)  # Its records follow as they are, and the last chunk states no length.
                continue
            content = _sized(file)
            if head["op"] == _CHUNK:
                unpacked = _DECOMPRESSORS[head["compression"]]().decompress(content, MAX_UNPACKED_BYTES)
                yield from self._read_records(io.BytesIO(unpacked))
            elif head["op"] == _CONNECTION:
                about = _fields(content)
                self._channels[head["conn"]] = _channel(
                    head["topic"].decode(),
                    about["type"].decode(),
                    about["message_definition"],
                    about.get("latching") == b"1",
                )
            elif head["op"] == _MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", head["time"])
                yield Record(self._channels[head["conn"]], seconds * 10**9 + nanoseconds, content)


def _sized(file: IO[bytes]) -> bytes:
    (length,) = struct.unpack("<I", file.read(4))
    content = file.read(min(length, MAX_UNPACKED_BYTES))
    if len(content) < length:
        raise EOFError("it ends too early")
    return content


def _fields(content: bytes) -> dict[str, bytes]:
    stream, fields = io.BytesIO(content), {}
    while stream.tell() < len(content):
        name, _, value = _sized(stream).partition(b"=")
        fields[name.decode()] = value
    return fields


@cache
def ros2_store(channel: Channel) -> Any:
    """Types for a ROS 1 channel's messages in ROS 2: the standard ones where their layout is the same, else its own."""
    standard = types.typestore()
    own = get_types_from_msg(channel.definition.decode(), channel.type)
    own[_HEADER] = standard.fielddefs[_HEADER]  # ROS 2 dropped its sequence number.

    def layout(definition: Any) -> list[Any]:
        return [kind for _, kind in definition[1]]

    if all(name in standard.fielddefs and layout(standard.fielddefs[name]) == layout(own[name]) for name in own):
        return standard
    store = get_typestore(Stores.EMPTY)
    store.register({name: item for name, item in standard.fielddefs.items() if name.startswith("builtin_")} | own)
    return store
