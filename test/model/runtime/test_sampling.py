"""Every fast form of deformable attention against the reference: the CUDA kernel's own body, and the CPU's."""

import ctypes
import shutil
import subprocess

import onnx
import pytest
import torch

from informer_model.core.errors import BackendError
from informer_model.runtime import onnx_graph
from informer_model.runtime.cpu.backend import compile_graph
from informer_model.runtime.cpu.sampling import Sampler
from informer_model.runtime.kernel.source import KERNEL_NAME, Problem
from support.needs import need, need_module
from support.sampling import CASES, assert_matches, inputs_of

GPUS = {"Orin": (8, 7), "Ampere": (8, 0), "Ada": (8, 9), "Hopper": (9, 0)}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("case", CASES)
def test_the_kernels_body_on_the_host(tmp_path, case, dtype):
    need(shutil.which("g++"), "g++")
    tensors, shapes, expected = inputs_of(case, dtype, batch=2)
    problem = Problem.of(dtype == torch.float16, tensors[0].shape, tensors[1].shape, shapes)
    command = [
        "g++",
        "-x",
        "c++",
        "-include",
        "math.h",
        "-O1",
        "-shared",
        "-fPIC",
        "-Wall",
        "-Werror",
        "-o",
        tmp_path / "kernel.so",
        "-",
    ]
    subprocess.run(command, input=problem.source(), text=True, check=True)
    output = torch.full(expected.shape, torch.nan, dtype=dtype)
    ctypes.CDLL(tmp_path / "kernel.so")[KERNEL_NAME](
        *(ctypes.c_void_p(tensor.data_ptr()) for tensor in (*tensors, output))
    )
    assert_matches(output, expected)


@pytest.mark.parametrize("case", CASES)
def test_the_cpu_kernel_in_bf16(case):
    tensors, shapes, expected = inputs_of(case, torch.bfloat16, batch=1)
    output = torch.full(expected.shape, torch.nan, dtype=torch.bfloat16)
    Sampler(Problem.of(True, tensors[0].shape, tensors[1].shape, shapes))(
        *(item.data_ptr() for item in (*tensors, output))
    )
    torch.testing.assert_close(output, expected, atol=1e-4, rtol=2**-7)


@pytest.mark.parametrize("case", CASES)
def test_the_cpu_kernel_inside_openvino(case):
    tensors, shapes, expected = inputs_of(case, torch.float32, batch=1)
    names = ["value", "offsets", "logits", "output"]
    *inputs, output = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, tensor.shape)
        for name, tensor in zip(names, (*tensors, expected), strict=True)
    )
    node = onnx.helper.make_node(
        onnx_graph.PLUGIN_NAME, names[:3], names[3:], shapes=[side for shape in shapes for side in shape]
    )
    graph = onnx.helper.make_model(
        onnx.helper.make_graph([node], "one", inputs, [output]), opset_imports=[onnx.helper.make_opsetid("", 17)]
    )
    assert_matches(torch.tensor(compile_graph(graph, "fp32")([tensor.numpy() for tensor in tensors])[0]), expected)


def full_size(half):
    return Problem(half, 1, 8, 32, 4, ((16, 32), (32, 64), (64, 128)))


@pytest.mark.parametrize("half", [False, True])
def test_nvcc_compiles_it_for_each_gpu_with_wide_loads_and_no_spills(tmp_path, half):
    need(shutil.which("nvcc"), "nvcc")
    (tmp_path / "kernel.cu").write_text(full_size(half).source())
    targets = [f"-gencode=arch=compute_{major}{minor},code=sm_{major}{minor}" for major, minor in GPUS.values()]
    command = ["nvcc", "-std=c++17", "--fatbin", "--keep", "--resource-usage", *targets, "kernel.cu"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.count(" 0 bytes stack frame, 0 bytes spill stores") == len(GPUS), (
        done.stderr
    )
    assert "ld.global.nc.v4." in (tmp_path / "kernel.compute_90.ptx").read_text()


@pytest.mark.parametrize("half", [False, True])
def test_nvrtc_compiles_it_without_headers(half):
    need_module("cuda")
    from informer_model.runtime.kernel.torch_launch import compile_kernel

    code = compile_kernel(full_size(half), GPUS["Hopper"])
    assert code.startswith(b"\x7fELF") and KERNEL_NAME.encode() in code
    with pytest.raises(BackendError, match="NVRTC cannot compile"):
        compile_kernel(full_size(half), (1, 0))


def test_shapes_that_would_read_out_of_bounds_are_refused():
    with pytest.raises(BackendError, match="cannot take"):
        Problem.of(False, (1, 20, 2, 8), (1, 20, 2, 3, 4, 2), ((1, 1), (2, 2), (4, 4)))
