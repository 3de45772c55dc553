"""Any bag as one stream of messages: through `rosbags`, or record by record where an MCAP file lacks its end."""

from __future__ import annotations

import errno
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

import yaml
from mcap import records
from mcap.reader import make_reader
from mcap.stream_reader import StreamReader
from rosbags import rosbag1, rosbag2

from informer_model.core.errors import InformerError, reason
from informer_model.media.bags.search import split_files
from informer_model.media.bags.types import canonical, typestore


class Topic(NamedTuple):
    type: str
    messages: int


class Record(NamedTuple):
    topic: str
    type: str
    log_time: int
    data: bytes
    ros1: bool

    def cdr(self) -> bytes:
        """In ROS 2's serialization."""
        try:
            return bytes(typestore().ros1_to_cdr(self.data, self.type)) if self.ros1 else self.data
        except Exception as error:  # The generated converters raise many types on bad data.
            raise InformerError(f"a message on {self.topic} is no {self.type} ({reason(error)})") from None

    def message(self) -> Any:
        data = self.cdr()
        try:
            return typestore().deserialize_cdr(data, self.type)
        except Exception as error:
            raise InformerError(f"a message on {self.topic} is no {self.type} ({reason(error)})") from None


def _damaged(path: Path, error: BaseException) -> InformerError:
    if isinstance(error, PermissionError):
        return InformerError(f"Cannot read {path} ({reason(error)}). Check its permissions.")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return InformerError(
            f"Unpacking {path} needs more room in {tempfile.gettempdir()}. Set TMPDIR to a larger disk."
        )
    name = quote(str(path))
    if path.is_dir():
        repair = f"ros2 bag reindex {name}"
    elif path.suffix.lower() == ".mcap":
        repair = f"mcap recover {name} -o recovered.mcap"
    elif path.suffix.lower() == ".db3":
        repair = f"sqlite3 {name} .recover | sqlite3 recovered.db3"
    else:
        repair = f"rosbag reindex {name}"
    return InformerError(f"The bag {path} is damaged ({reason(error)}). Try to repair a copy with `{repair}`.")


class Bag:
    """A bag that `rosbags` can open."""

    damage: str | None = None

    def __init__(self, path: Path, reader: Any) -> None:
        self.path, self._reader = path, reader
        self.topics: dict[str, Topic] = {}
        for connection in reader.connections:
            known = self.topics.get(connection.topic, Topic(canonical(connection.msgtype), 0))
            self.topics[connection.topic] = known._replace(messages=known.messages + connection.msgcount)

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        connections = [connection for connection in self._reader.connections if connection.topic in topics]
        ros1 = isinstance(self._reader, rosbag1.Reader)
        try:
            for connection, log_time, data in self._reader.messages(connections) if connections else ():
                yield Record(connection.topic, canonical(connection.msgtype), log_time, bytes(data), ros1)
        except Exception as error:  # From sqlite, zstd, lz4 and the readers themselves.
            raise _damaged(self.path, error) from None


class ScannedBag(Bag):
    """MCAP files read from their start, as far as they go."""

    def __init__(self, path: Path, files: list[Path]) -> None:
        self.path, self._files = path, files
        counts = Counter((record.topic, record.type) for record in self.records(None))
        self.topics = {topic: Topic(kind, count) for (topic, kind), count in counts.items()}

    def records(self, topics: Collection[str] | None) -> Iterator[Record]:
        for file in self._files:
            try:
                yield from (record for record in scan_mcap(file) if topics is None or record.topic in topics)
            except Exception:  # Any failure marks the end of what is readable.
                state = "cut off or damaged" if file.exists() else "missing"
                self.damage = f"{file} is {state}. Only what is readable is used."


def scan_mcap(path: Path) -> Iterator[Record]:
    schemas: dict[int, str] = {}
    channels: dict[int, records.Channel] = {}
    with path.open("rb") as file:
        for item in StreamReader(file, validate_crcs=True, record_size_limit=max(path.stat().st_size, 1)).records:
            if isinstance(item, records.Schema):
                schemas[item.id] = canonical(item.name)
            elif isinstance(item, records.Channel):
                channels[item.id] = item
            elif isinstance(item, records.Message):
                channel = channels[item.channel_id]
                if channel.message_encoding in ("cdr", "ros1"):
                    ros1 = channel.message_encoding == "ros1"
                    yield Record(channel.topic, schemas.get(channel.schema_id, ""), item.log_time, item.data, ros1)


def _mcap_files(path: Path) -> list[Path]:
    """In order, including any that the metadata or a gap in the numbers shows to be missing."""
    if not path.is_dir():
        return [path] if path.suffix.lower() == ".mcap" else []
    try:
        listed = yaml.safe_load((path / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"]
        files = [path / Path(name).name for name in listed["relative_file_paths"]]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        files = split_files(path) or sorted(path.glob("*.mcap"), key=lambda file: (len(file.name), file.name))
    return [file for file in files if file.suffix == ".mcap"]


def _indexed(file: Path) -> bool:
    """Without an index, as under the recorder's `fastwrite` preset, rosbags refuses a file or finds no messages."""
    with file.open("rb") as stream:
        summary = make_reader(stream).get_summary()
    return bool(
        summary and summary.chunk_indexes and any(chunk.message_index_offsets for chunk in summary.chunk_indexes)
    )


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    if not path.exists():
        raise InformerError(f"The bag {path} does not exist. Check the path.")
    files = _mcap_files(path)
    with ExitStack() as stack:
        bag: Bag
        try:
            # By kind of file, not by name alone: a ROS 2 folder may be called *.bag.
            ros1 = path.is_file() and path.suffix.lower() in (".bag", ".active")
            reader: Any = stack.enter_context(rosbag1.Reader(path) if ros1 else rosbag2.Reader(path))
            readable = not files or reader.compression_mode == "message" or all(map(_indexed, files))
            bag = Bag(path, reader) if readable else ScannedBag(path, files)
        except Exception as error:  # From sqlite, zstd, YAML and the readers themselves.
            bag = ScannedBag(path, files)
            if not bag.topics:
                raise _damaged(path, error) from None
        yield bag
