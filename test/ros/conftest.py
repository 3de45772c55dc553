import pytest

from support.needs import need_module


@pytest.fixture(scope="session")
def ros():
    need_module("rclpy")
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    yield
    rclpy.try_shutdown()


@pytest.fixture
def probe(ros):
    from support.ros import Probe

    made = Probe()
    yield made
    made.close()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "node.log"


@pytest.fixture
def node(log, toy_onnx):
    from support.ros import running_node

    return lambda *arguments, **parameters: running_node(log, *arguments, **{"model": str(toy_onnx)} | parameters)
