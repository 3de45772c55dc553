"""An MCAP file from any writer: through its index where that is sound, or else from its start."""

from __future__ import annotations

import heapq
import io
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

from mcap import records as mcap
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import make_reader
from mcap.stream_reader import breakup_chunk

from informer_model.media.bags import foxglove, types
from informer_model.media.bags.records import MAX_UNPACKED_BYTES, Channel, Record, StorageFile

MAGIC = b"\x89MCAP0\r\n"
RECORD_HEAD = struct.Struct("<BQ")  # opcode and length
_INDEX_HEAD_BYTES, _INDEX_ENTRY_BYTES = 15, 16  # of a message index


def walk_records(file: IO[bytes], start: int = len(MAGIC)) -> Iterator[tuple[int, int, int]]:
    """The offset, opcode and length of each record of the data section, with the file at its content.

    Raises EOFError where the file ends before that section does.
    """
    size, offset = file.seek(0, io.SEEK_END), start
    while file.seek(offset) + RECORD_HEAD.size <= size:
        opcode, length = RECORD_HEAD.unpack(file.read(RECORD_HEAD.size))
        if opcode in (Opcode.DATA_END, Opcode.FOOTER):
            return
        if opcode == 0 or offset + RECORD_HEAD.size + length > size:  # After a power cut, a file may end in zeros.
            break
        yield offset, opcode, length
        offset += RECORD_HEAD.size + length
    raise EOFError("it ends too early")


def indexed_counts(chunks: list[mcap.ChunkIndex]) -> Counter[int]:
    """Messages by channel id, from the lengths of the message indexes."""
    counts: Counter[int] = Counter()
    for chunk in chunks:
        end = chunk.chunk_start_offset + chunk.chunk_length + chunk.message_index_length
        for channel_id, start in sorted(chunk.message_index_offsets.items(), key=lambda item: -item[1]):
            counts[channel_id] += (end - start - _INDEX_HEAD_BYTES) // _INDEX_ENTRY_BYTES
            end = start
    return +counts


class McapFile(StorageFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._schemas: dict[int, mcap.Schema] = {}
        self._channels: dict[int, Channel] = {}
        self._chunks: list[mcap.ChunkIndex] = []
        if not self._read_index():
            self.counts.update(record.channel for record in self._scan())

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        found = self._in_time_order(topics) if self._chunks else self._scan()
        return (record for record in found if record.topic in topics)

    def _read_index(self) -> bool:
        """The recorder's `fastwrite` preset writes no index, and other writers leave out parts of it."""
        try:
            with self.path.open("rb") as file:
                summary = make_reader(file).get_summary()
        except Exception:  # The scan finds out whether messages are lost too.
            return False
        if summary is None:
            return False
        for item in (*summary.schemas.values(), *summary.channels.values()):
            self._learn(item)
        counts = indexed_counts(summary.chunk_indexes)
        stated = summary.statistics
        if not (
            counts and stated and stated.message_count == counts.total() and counts.keys() <= self._channels.keys()
        ):
            return False
        self._chunks = sorted(summary.chunk_indexes, key=lambda chunk: chunk.message_start_time)
        for channel_id, count in counts.items():
            self.counts[self._channels[channel_id]] += count
        return True

    def _learn(self, item: Any) -> None:
        if isinstance(item, mcap.Schema):
            self._schemas[item.id] = item
        elif isinstance(item, mcap.Channel) and (item.schema_id in self._schemas or not item.schema_id):
            schema = self._schemas.get(item.schema_id)
            name, definition = (schema.name, schema.data) if schema else ("", b"")
            type = name
            if item.message_encoding in ("cdr", "ros1"):
                type = types.canonical(name)
            elif item.message_encoding == "protobuf":
                type = foxglove.ROS_TYPES.get(name, name)
            self._channels[item.id] = Channel(
                item.topic,
                type,
                item.message_encoding,
                name,
                definition,
                item.metadata.get("offered_qos_profiles", ""),
                item.metadata.get("topic_type_hash", ""),
                item.metadata.get("latching") in ("1", "true"),
            )

    def _scan(self) -> Iterator[Record]:
        with self.path.open("rb") as file:
            try:
                for _, opcode, length in walk_records(file):
                    yield from self._read_record(file, opcode, length)
            except EOFError as error:
                self.note_damage(error)

    def _in_time_order(self, topics: Collection[str]) -> Iterator[Record]:
        """Chunks may overlap in time, so a message waits until no later chunk can hold an earlier one."""
        wanted = {channel_id for channel_id, channel in self._channels.items() if channel.topic in topics}
        waiting: list[tuple[int, int, int, Record]] = []
        with self.path.open("rb") as file:
            for chunk in self._chunks:
                while waiting and waiting[0][0] < chunk.message_start_time:
                    yield heapq.heappop(waiting)[-1]
                if wanted & chunk.message_index_offsets.keys():
                    file.seek(chunk.chunk_start_offset + RECORD_HEAD.size)
                    for number, record in enumerate(self._read_record(file, Opcode.CHUNK, chunk.chunk_length)):
                        heapq.heappush(waiting, (record.log_time, chunk.chunk_start_offset, number, record))
        yield from (item[-1] for item in sorted(waiting))

    def _read_record(self, file: IO[bytes], opcode: int, length: int) -> list[Record]:
        """The messages in one record. A bad chunk costs only its own."""
        if opcode not in (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.MESSAGE, Opcode.CHUNK):
            return []
        found = []
        try:
            for item in _parse(opcode, file.read(min(length, MAX_UNPACKED_BYTES))):
                if not isinstance(item, mcap.Message):
                    self._learn(item)
                elif item.channel_id in self._channels:
                    found.append(Record(self._channels[item.channel_id], item.log_time, item.data))
                else:
                    self.note_damage(ValueError("the description of a topic is lost"))
        except Exception as error:  # From zstd, lz4, the checksum and the parser.
            self.note_damage(error)
        return found


def _parse(opcode: int, content: bytes) -> list[Any]:
    stream = ReadDataStream(io.BytesIO(content))
    if opcode == Opcode.MESSAGE:
        return [mcap.Message.read(stream, len(content))]
    if opcode != Opcode.CHUNK:
        return [mcap.Schema.read(stream) if opcode == Opcode.SCHEMA else mcap.Channel.read(stream)]
    chunk = mcap.Chunk.read(stream)
    if chunk.uncompressed_size > MAX_UNPACKED_BYTES:
        raise ValueError(f"a chunk would unpack to over {MAX_UNPACKED_BYTES >> 30} GB")
    return breakup_chunk(chunk, validate_crc=True)
