"""The `torch` back end. On a GPU: half precision, our kernel and a CUDA graph."""

from __future__ import annotations

import logging

import torch

from informer_model.core.errors import BackendError, InformerError, reason
from informer_model.core.pixels import Pixels
from informer_model.core.sizes import Size
from informer_model.network.deformable import Sampler
from informer_model.network.precision import cpu_has_bf16
from informer_model.network.storage import load_network
from informer_model.runtime.backend import Runner
from informer_model.runtime.labelling import Labelling
from informer_model.runtime.source import ModelSource

log = logging.getLogger(__name__)
_WARMUP_RUNS = 3


class TorchBackend:
    def __init__(self, source: ModelSource, precision: str) -> None:
        if source.exported:
            raise InformerError("The torch back end needs a model folder. For an ONNX file use auto, cpu or tensorrt.")
        self._source = source
        self._first: CudaGraphRunner | None = None
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        reduced = "fp16" if self.device == "cuda" else "bf16" if cpu_has_bf16() else "fp32"
        self.precision = "fp32" if precision == "fp32" else reduced
        try:
            self._labelling = self._load(_kernel_sampler() if self.device == "cuda" else None)
        except RuntimeError as error:
            raise BackendError(f"torch cannot load the model ({reason(error)}). Check the free memory.") from None

    def _load(self, sampler: Sampler | None) -> Labelling:
        labelling = Labelling(load_network(self._source.path, self._source.info), self._source.info.classes, sampler)
        if self.precision == "fp32" and self.device == "cuda":
            torch.backends.cudnn.allow_tf32 = False  # Convolutions would otherwise run at FP16's mantissa.
        return labelling.to(self.device, torch.float16 if self.precision == "fp16" else torch.float32)

    def prepare(self, size: Size) -> Runner:
        if self.device == "cpu":
            return self._run_on_cpu
        try:
            # Calls take turns, so the graphs of all sizes can share their scratch memory.
            self._first = self._first or CudaGraphRunner(self._labelling, size, None)
            return self._first if size == self._first.size else CudaGraphRunner(self._labelling, size, self._first)
        except RuntimeError as error:
            raise BackendError(
                f"torch cannot run the model on this GPU ({reason(error)}). Try a smaller size."
            ) from None

    @torch.no_grad()
    def _run_on_cpu(self, frame: Pixels) -> tuple[Pixels, Pixels]:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.precision == "bf16"):
            labels, confidence = self._labelling(torch.tensor(frame)[None])
        return labels[0].numpy(), confidence[0].numpy()


class CudaGraphRunner:
    """The network is hundreds of small kernels, and launching them from Python takes longer than running them."""

    @torch.no_grad()
    def __init__(self, labelling: Labelling, size: Size, sibling: CudaGraphRunner | None) -> None:
        width, height = self.size = size
        self._labelling = labelling  # The graph holds addresses of its weights.
        self._host_frame = torch.zeros(1, height, width, 3, dtype=torch.uint8, pin_memory=True)
        self._host_results = torch.zeros(2, height, width, dtype=torch.uint8, pin_memory=True)
        self._frame = self._host_frame.cuda()
        self._stream: torch.cuda.Stream = sibling._stream if sibling else torch.cuda.Stream()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            for _ in range(_WARMUP_RUNS):  # compiles the kernel and fills caches, which a capture forbids
                labelling(self._frame)
        self._stream.synchronize()
        self._graph: torch.cuda.CUDAGraph = torch.cuda.CUDAGraph()
        pool = sibling._graph.pool() if sibling else None
        with torch.cuda.graph(self._graph, pool, stream=self._stream, capture_error_mode="thread_local"):
            self._results = torch.cat(labelling(self._frame))

    def __call__(self, frame: Pixels) -> tuple[Pixels, Pixels]:
        self._host_frame.numpy()[0] = frame
        with torch.cuda.stream(self._stream):
            self._frame.copy_(self._host_frame, non_blocking=True)
            self._graph.replay()
            self._host_results.copy_(self._results, non_blocking=True)
        self._stream.synchronize()
        labels, confidence = self._host_results.numpy()
        return labels, confidence


def _kernel_sampler() -> Sampler | None:
    try:
        from informer_model.runtime.kernel.torch_launch import KernelSampler

        return KernelSampler()
    except (ImportError, RuntimeError, BackendError) as error:
        log.warning("Using the slower grid_sample: our kernel needs cuda-bindings and NVRTC (%s).", reason(error))
        return None
