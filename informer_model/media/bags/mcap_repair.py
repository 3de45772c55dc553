"""End an MCAP file of ours on a full disk, with an index, so that players can seek in it."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from mcap import records as mcap
from mcap.data_stream import ReadDataStream, RecordBuilder
from mcap.opcode import Opcode

from informer_model.media.bags.mcap_file import MAGIC, RECORD_HEAD, indexed_counts, walk_records


def end_with_index(
    path: Path,
    schemas: Sequence[mcap.Schema],
    channels: Sequence[mcap.Channel],
    describe: Callable[[mcap.Statistics], mcap.Metadata],
) -> None:
    """The last chunks make way for the index, so the file does not grow unless it has no whole chunk.

    `describe` gives the metadata for the messages that are kept. Its last call is the one that counts.
    """
    with path.open("r+b") as file:
        chunks, size = _whole_chunks(file), file.seek(0, io.SEEK_END)
        while chunks:
            ending = _ending(_end_of(chunks[-1]), chunks, schemas, channels, describe)
            if _end_of(chunks[-1]) + len(ending) <= size:
                break
            chunks.pop()
        if chunks:
            file.seek(_end_of(chunks[-1]))
        else:
            file.seek(0)
            file.write(MAGIC + _serialized([mcap.Header("ros2", "")]))
            ending = _ending(file.tell(), [], [], [], describe)
        file.write(ending)
        file.truncate()


def _end_of(chunk: mcap.ChunkIndex) -> int:
    return chunk.chunk_start_offset + chunk.chunk_length + chunk.message_index_length


def _whole_chunks(file: IO[bytes]) -> list[mcap.ChunkIndex]:
    """Each with all its message indexes, which is sure only once another kind of record follows them."""
    chunks: list[mcap.ChunkIndex] = []
    with suppress(EOFError):
        for offset, opcode, length in walk_records(file):
            stream = ReadDataStream(file)
            if opcode == Opcode.CHUNK:
                start, end, unpacked, _ = stream.read8(), stream.read8(), stream.read8(), stream.read4()
                index = mcap.ChunkIndex(
                    message_start_time=start,
                    message_end_time=end,
                    uncompressed_size=unpacked,
                    compression=stream.read_prefixed_string(),
                    compressed_size=stream.read8(),
                    chunk_start_offset=offset,
                    chunk_length=RECORD_HEAD.size + length,
                    message_index_offsets={},
                    message_index_length=0,
                )
                chunks.append(index)
            elif opcode == Opcode.MESSAGE_INDEX:
                chunks[-1].message_index_offsets[stream.read2()] = offset
                chunks[-1].message_index_length += RECORD_HEAD.size + length
    if chunks:
        file.seek(_end_of(chunks[-1]))
        if file.read(1) in (b"", bytes([Opcode.MESSAGE_INDEX])):
            chunks.pop()
    return chunks


def _serialized(records: Sequence[mcap.McapRecord]) -> bytes:
    builder = RecordBuilder()
    for record in records:
        record.write(builder)
    return bytes(builder.end())


def _ending(
    start: int,
    chunks: list[mcap.ChunkIndex],
    schemas: Sequence[mcap.Schema],
    channels: Sequence[mcap.Channel],
    describe: Callable[[mcap.Statistics], mcap.Metadata],
) -> bytes:
    counts: Counter[int] = indexed_counts(chunks)
    channels = [channel for channel in channels if channel.id in counts]
    schemas = [schema for schema in schemas if any(channel.schema_id == schema.id for channel in channels)]
    statistics = mcap.Statistics(
        message_count=counts.total(),
        channel_message_counts=dict(counts),
        message_start_time=min((chunk.message_start_time for chunk in chunks), default=0),
        message_end_time=max((chunk.message_end_time for chunk in chunks), default=0),
        schema_count=len(schemas),
        channel_count=len(channels),
        chunk_count=len(chunks),
        metadata_count=1,
        attachment_count=0,
    )
    metadata = describe(statistics)
    ending = _serialized([metadata])
    metadata_index = mcap.MetadataIndex(offset=start, length=len(ending), name=metadata.name)
    ending += _serialized([mcap.DataEnd(0)])
    footer = mcap.Footer(summary_start=start + len(ending), summary_offset_start=0, summary_crc=0)
    return ending + _serialized([*schemas, *channels, statistics, *chunks, metadata_index, footer]) + MAGIC
