"""The metadata lives here because Humble's setuptools ignores [project]. Bounds are lower ones only."""

from setuptools import find_packages, setup

NAME = "informer_ros"
ROS_PACKAGES = ("rclpy[fastrtps]", "sensor-msgs", "diagnostic-msgs", "nav-msgs")

setup(
    name=NAME,
    version="0.1.0",
    description="Semantic segmentation of driving scenes for ROS 2, with INFormer",
    license="Apache-2.0; the starter model is for non-commercial use only",
    python_requires=">=3.10",
    packages=find_packages(include=["informer_model*", "informer_ros*"]),
    package_data={
        "informer_model": ["py.typed", "starter/*", "recipes/*.yaml", "runtime/kernel/*.cu"],
        "informer_ros": ["fastdds/*.xml"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", ["launch/segment.launch.py"]),
        (f"share/{NAME}/config", ["config/segmenter.yaml", "config/segmenter.rviz"]),
    ],
    install_requires=[
        "av>=14.1",
        "filelock>=3.12",
        "huggingface-hub>=1.0",
        "llvmlite>=0.43",
        "mcap>=1.2",
        "numpy>=1.21",
        "onnx>=1.16",
        "opencv-python-headless>=4.5",
        "openvino>=2025.0",
        "pillow>=10.1",
        "pydantic>=2.7",
        "pyyaml>=5.4",
        "rosbags>=0.11",
        "safetensors>=0.4",
        "scipy>=1.8",
        "tensorboard>=2.14",
        "torch>=2.5",
        "tqdm>=4.64",
        "transformers>=5.0",
        "typer>=0.12",
    ],
    extras_require={
        # Community wheels, for a machine without ROS. A vehicle uses its own distribution.
        "ros": [f"ros-jazzy-{package}" for package in ROS_PACKAGES],
        "ros-kilted": [f"ros-kilted-{package}" for package in ROS_PACKAGES],
        "gpu": ["cuda-bindings>=12.8"],
        "tensorrt": ["tensorrt>=10.3", "pycuda>=2024.1"],
        "test": [
            "cityscapesScripts",
            "colcon-core",
            "colcon-python-setup-py",
            "colcon-ros",
            "cuda-bindings",
            "import-linter",
            "mypy",
            "nvidia-cuda-nvrtc",
            "pytest",
            "ruff",
            "setuptools>=70.1",
            "tensorrt-rtx",
            "types-PyYAML",
            "types-tqdm",
        ],
    },
    entry_points={
        "console_scripts": [
            "informer = informer_model.cli.main:main",
            "segmenter = informer_ros.segmenter:main",
            "replay = informer_ros.replay:main",
        ]
    },
)
