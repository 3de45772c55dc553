"""Downloads from the Hugging Face hub."""

from __future__ import annotations

from pathlib import Path

from informer_model.core.errors import InformerError, reason


def download(name: str, revision: str | None, patterns: list[str]) -> Path:
    """The cached folder of a hub repository, fetched if need be."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
    except Exception as error:  # The client raises its own errors, its HTTP library's and ValueError.
        raise InformerError(
            f"Cannot get {name} from huggingface.co ({reason(error)[:140]}). Check the name and the network, "
            "or run `informer export` on a connected machine and use that ONNX file as the model."
        ) from None
