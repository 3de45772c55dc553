"""Build tf2_msgs and vision_msgs, which have no wheels, into this environment with ROS's own generators."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

PACKAGES = {
    "tf2_msgs": ("geometry_msgs", {"TFMessage": "geometry_msgs/TransformStamped[] transforms"}),
    "vision_msgs": (
        "std_msgs",
        {
            "VisionClass": "uint16 class_id\nstring class_name",
            "LabelInfo": "std_msgs/Header header\nvision_msgs/VisionClass[] class_map\nfloat32 threshold",
        },
    ),
}
MANIFEST = """<?xml version="1.0"?>
<package format="3">
  <name>{name}</name><version>0.0.0</version><description>For tests</description>
  <maintainer email="nobody@example.com">informer_ros maintainers</maintainer><license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""
PROJECT = """cmake_minimum_required(VERSION 3.18)
project({name})
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package({needs} REQUIRED)
rosidl_generate_interfaces({name} {files} DEPENDENCIES {needs})
ament_package()
"""
PREFIX = Path(sys.prefix)


def correct_include_paths():
    """The wheels' CMake files name the Python of the machine that built them."""
    for path in PREFIX.glob("share/*/cmake/*rosidl_generator_pyExport.cmake"):
        ours = f'"{sysconfig.get_path("include")};{np.get_include()}"'
        path.write_text(re.sub(r'"/opt/python/[^"]*"', lambda _, ours=ours: ours, path.read_text()))


def build(name, needs, messages, folder):
    (folder / "msg").mkdir()
    for message, fields in messages.items():
        (folder / f"msg/{message}.msg").write_text(fields + "\n")
    (folder / "package.xml").write_text(MANIFEST.format(name=name))
    files = " ".join(f"msg/{message}.msg" for message in messages)
    (folder / "CMakeLists.txt").write_text(PROJECT.format(name=name, needs=needs, files=files))
    options = {"CMAKE_INSTALL_PREFIX": PREFIX, "CMAKE_PREFIX_PATH": PREFIX, "Python3_EXECUTABLE": sys.executable}
    configure = [".", "-B", "build", "-DBUILD_TESTING=OFF", *(f"-D{key}={value}" for key, value in options.items())]
    for arguments in (configure, ["--build", "build", "--parallel", "2"], ["--install", "build"]):
        environment = os.environ | {"AMENT_PREFIX_PATH": str(PREFIX)}
        done = subprocess.run(["cmake", *arguments], cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(
                f"Cannot build {name}, so the tests that need it will skip:\n{(done.stdout + done.stderr)[-2000:]}"
            )


if __name__ == "__main__":
    if not (shutil.which("cmake") and shutil.which("g++") and (PREFIX / "share/rosidl_default_generators").is_dir()):
        sys.exit("Without cmake, g++ and the ROS wheels, the tests of TF and label_info will skip.")
    correct_include_paths()
    for name, (needs, messages) in PACKAGES.items():
        with tempfile.TemporaryDirectory() as scratch:
            build(name, needs, messages, Path(scratch))
