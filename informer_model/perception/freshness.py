"""Free means seen just now. This is the rule for `just now`."""

from __future__ import annotations

from informer_model.perception.camera import Camera
from informer_model.perception.frames import SECOND, Fault, Result
from informer_model.perception.settings import NodeSettings

# One slow frame, such as the first at a new size, must not excuse a long wait afterwards.
MAX_MODEL_SECONDS = 3.0
_SUSPICIOUS_SECONDS = 5.0
_REPLAY_ADVICE = "For a bag or a simulator, set use_sim_time and publish /clock"


def staleness(camera: Camera, result: Result, now: int, settings: NodeSettings) -> Fault | None:
    in_node = (now - result.frame.received) / SECOND
    usual = result.model_seconds if camera.last_model_seconds is None else camera.last_model_seconds
    if in_node > settings.stale_after + min(usual, MAX_MODEL_SECONDS):
        return Fault("late", f"the frame is too old: it waited {in_node:.1f} s in the node, past stale_after")
    if settings.max_stamp_age is not None and abs(camera.stamp_age) > settings.max_stamp_age:
        return Fault("stamp", f"{_stamp_offset(camera)}, past max_stamp_age. {_REPLAY_ADVICE}")
    return None


def clock_warning(camera: Camera, settings: NodeSettings) -> str | None:
    """Without max_stamp_age, odd stamps are allowed, since bags are often replayed with theirs."""
    if settings.max_stamp_age is None and abs(camera.stamp_age) > _SUSPICIOUS_SECONDS:
        return f"{_stamp_offset(camera)}. {_REPLAY_ADVICE}. On a vehicle, set max_stamp_age"
    return None


def _stamp_offset(camera: Camera) -> str:
    side = "behind" if camera.stamp_age > 0 else "ahead of"
    return f"the frame's stamp is {abs(camera.stamp_age):.1f} s {side} the node's clock"
