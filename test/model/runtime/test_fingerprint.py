from informer_model.core.architecture import Architecture
from informer_model.core.calibration import Calibration
from informer_model.core.model_info import read_info
from informer_model.runtime.fingerprint import folder_fingerprint
from support.needs import ROOT

MODEL = ROOT / "test/released/files/model"


class LaterArchitecture(Architecture):
    novelty: int = 0


def test_a_later_setting_changes_the_hash_only_when_it_is_used():
    info = read_info(MODEL)

    def fingerprint(**changes):
        return folder_fingerprint(MODEL, info.model_copy(update=changes))

    def later(**settings):
        return LaterArchitecture(**info.architecture.model_dump(), **settings)

    assert fingerprint() == fingerprint(architecture=later()) == fingerprint(licence="other")
    used = fingerprint(architecture=later(novelty=1)), fingerprint(calibration=Calibration(shift=1))
    assert len({fingerprint(), *used}) == 3
