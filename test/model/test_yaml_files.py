import random

import pytest
import yaml

from informer_model import InformerError
from informer_model.core.yaml_files import parse_yaml, read_yaml

SETTINGS = "base: &base {rate: 0.5, name: Straße}\ncar:\n  <<: *base\n  rate: 2\n  topics: [/a, /b]\n"
ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 40))
ALIAS_CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))
REFUSALS = {
    "line 4: the key 'a' is already given on line 1": "a:\n  b: 1\nc: 2\n'a':\n  d: 1\n",
    "the key 'x'": "pose: {x: 1, x: 2}",
    "it is nested over 50": "[" * 5000,
    "aliases are nested": ALIAS_CHAIN,
    "over 100000 values": ALIAS_BOMB,
    "aliases expanded": MERGE_BOMB,
    "its own anchor": "&a [*a]",
    "line 2: '2026-13-45' is no valid date": "a: 1\nday: 2026-13-45",
    "no valid bool": "a: !!bool maybe",
    "line 2: a no-break space": "a: 1\nb:\u00a02\nc: 3",
    "line 3: a no-break space": "a:\n  b: 1\n\u00a0\u00a0c: 2",
    "a tab": "a:\n\tb: 1",
    "save it as UTF-8": "name: Straße".encode("cp1252"),
    "single document": "a: 1\n---\na: 2",
    "too large": "a: 1\n" * 300_000,
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_what_would_be_misread_or_never_end_is_refused(cause):
    with pytest.raises(InformerError, match=cause) as caught:
        parse_yaml(REFUSALS[cause], "car.yaml")
    assert str(caught.value).startswith("car.yaml ") and "\n" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_with_anchors_and_overrides(tmp_path, encoding):
    (tmp_path / "car.yaml").write_bytes(SETTINGS.replace("\n", "\r\n").encode(encoding))
    assert read_yaml(tmp_path / "car.yaml")["car"] == {"rate": 2, "name": "Straße", "topics": ["/a", "/b"]}


def test_any_text_gives_what_pyyaml_gives_or_our_error():
    rng, accepted = random.Random(0), 0
    pieces = [*"[]{}:,-*&!?|>'\"\n\t 0", "!!int ", "<<: ", "*base", "2026-02-30", "0x", '"\\U99999999"', "1:2"]
    for _ in range(500):
        at = rng.randrange(len(SETTINGS))
        text = SETTINGS[:at] + "".join(rng.choices(pieces, k=2)) + SETTINGS[at + rng.randrange(4) :]
        try:
            parsed = parse_yaml(text, "text")
        except InformerError:
            continue
        accepted += 1
        assert parsed == yaml.safe_load(text)
    assert accepted > 50
