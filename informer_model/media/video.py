"""Video files, through PyAV."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from informer_model.core.errors import InformerError, reason
from informer_model.core.files import atomic
from informer_model.core.pixels import Pixels, check_pixel_count, resize_image
from informer_model.core.sizes import Size

_DEFAULT_RATE = Fraction(25)


class VideoReader:
    """Iterating gives upright RGB frames. Afterwards `damage` says whether any were lost."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: str | None = None
        with self._open() as container:
            stream = container.streams.video[0]
            self.rate: Fraction = stream.average_rate or stream.guessed_rate or _DEFAULT_RATE
            self.frames: int | None = stream.frames or None
            size = stream.codec_context.width, stream.codec_context.height
        try:
            check_pixel_count(*size)
        except InformerError as error:
            raise InformerError(f"Cannot use the video {path}: {error}.") from None

    def _open(self) -> Any:
        try:
            # Absolute, or a name with a colon would be taken for a protocol; and no playlist may reach the network.
            container = av.open(str(self.path.absolute()), options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            raise InformerError(
                f"Cannot read {self.path} as a video ({error.strerror}). Check that it plays, or convert it to MP4."
            ) from None
        # FFmpeg would gladly draw a text file as terminal art.
        if (
            not container.streams.video
            or container.format.name == "tty"
            or not container.streams.video[0].codec_context
        ):
            container.close()
            raise InformerError(f"{self.path} holds no video that can be decoded. Give a video, images or a bag.")
        return container

    def __iter__(self) -> Iterator[Pixels]:
        packets = decoded = 0
        with self._open() as container:
            try:
                for packet in container.demux(video=0):
                    packets += packet.size > 0
                    for frame in self._decode(packet):
                        decoded += 1
                        yield np.ascontiguousarray(
                            np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                        )
            except av.FFmpegError as error:
                self.damage = f"{self.path} is damaged after frame {decoded} ({reason(error)})."
        if not decoded:
            raise InformerError(f"No frame of {self.path} can be decoded. Check that it plays, or convert it to MP4.")
        if self.frames and packets < self.frames - 1:
            self.damage = f"{self.path} is cut off: {decoded} of its {self.frames} frames are readable."

    def _decode(self, packet: Any) -> Any:
        try:
            return packet.decode()
        except av.InvalidDataError:
            self.damage = f"{self.path} has damaged frames, which were left out."
            return []


class VideoWriter:
    """H.264 in MP4, which browsers play. The first frame sets the size."""

    def __init__(self, container: Any, rate: Fraction) -> None:
        self._container, self._rate = container, rate.limit_denominator(1001)
        self._stream: Any = None
        self.frames = 0

    def write(self, image: Pixels) -> None:
        if self._stream is None:
            self._stream = self._container.add_stream(
                "libx264", self._rate, options={"preset": "veryfast", "crf": "22"}
            )
            self._stream.height, self._stream.width = (side + side % 2 for side in image.shape[:2])  # as 4:2:0 needs
            self._stream.pix_fmt = "yuv420p"
        frame = av.VideoFrame.from_ndarray(
            resize_image(image, Size(self._stream.width, self._stream.height)), format="rgb24"
        )
        self._container.mux(self._stream.encode(frame))
        self.frames += 1

    def flush(self) -> None:
        if self._stream is not None:
            self._container.mux(self._stream.encode(None))


@contextmanager
def write_video(path: Path, rate: Fraction) -> Iterator[VideoWriter]:
    """After Ctrl-C, the frames so far still make a video that plays."""
    interrupted = False
    with atomic(path) as draft, av.open(str(draft), "w", "mp4", options={"movflags": "faststart"}) as container:
        writer = VideoWriter(container, rate)
        try:
            yield writer
        except KeyboardInterrupt:
            interrupted = True
            if not writer.frames:
                raise
        writer.flush()
    if interrupted:
        raise KeyboardInterrupt
