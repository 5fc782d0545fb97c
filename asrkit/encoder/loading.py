"""Fetching a Whisper model, or finding it in a folder, and reading its encoder."""

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from asrkit.arrays import Array
from asrkit.encoder.model import Encoder
from asrkit.encoder.weights import convert
from asrkit.errors import AsrkitError

DEFAULT_ENCODER = "openai/whisper-base"
_REVISIONS = {DEFAULT_ENCODER: "e37978b90ca9030d5170a5c07aadb050351a65bb"}
_CONFIG, _WEIGHTS, _INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"
_REMEDY = f"Name a model such as {DEFAULT_ENCODER}, or a folder with its {_CONFIG} and {_WEIGHTS}."


def load_encoder(
    source: str | os.PathLike[str] = DEFAULT_ENCODER,
    layers: Sequence[int] | None = None,
    *,
    int8: bool = True,
) -> Encoder:
    """The encoder in a folder, or of a model at huggingface.co, which is downloaded once.

    A model's name may end in @REVISION. `layers` are those whose outputs are wanted, counted from
    1; by default, those one third and two thirds of the way up, which did best in noise.
    """
    from safetensors import SafetensorError

    files = _Files(os.fspath(source))
    try:
        config = files.json(_CONFIG)
        if config.get("model_type") != "whisper":
            raise AsrkitError(f"{files.name} is not a Whisper model. {_REMEDY}")
        depth = config["encoder_layers"]
        chosen = tuple(sorted(set(layers or [math.ceil(depth / 3), math.ceil(2 * depth / 3)])))
        if not 1 <= chosen[0] <= chosen[-1] <= depth:
            raise AsrkitError(f"{files.name} has {depth} layers. Choose from 1 to {depth}.")
        arrays = convert(_Tensors(files), chosen[-1], int8=int8)
        return Encoder(arrays, files.name, config["encoder_attention_heads"], chosen)
    except (SafetensorError, OSError, ValueError, KeyError, AttributeError) as error:
        raise AsrkitError(
            f"the encoder {files.name} is damaged or incomplete ({error}). Download it again."
        ) from error


class _Files:
    """The files of a model, in a folder or at the hub."""

    def __init__(self, source: str) -> None:
        path = Path(source).expanduser()
        self._folder = path if path.is_dir() else None
        self.name = path.resolve().name if self._folder else source
        self._repository, _, revision = source.partition("@")
        self._revision = revision or _REVISIONS.get(self._repository)
        if not self._folder and (path.exists() or self._repository.count("/") != 1):
            raise AsrkitError(
                f"the encoder {source} is neither a folder nor a model's name. {_REMEDY}"
            )

    def json(self, name: str) -> Any:
        return json.loads(self.find(name).read_bytes())

    def find(self, *names: str) -> Path:
        """The first of these files that the model has. The network is the last resort."""
        for look in [self._in_folder] if self._folder else [self._cached, self._downloaded]:
            for name in names:
                if path := look(name):
                    return path
        raise AsrkitError(f"the encoder {self.name} has no {names[0]}. {_REMEDY}")

    def _in_folder(self, name: str) -> Path | None:
        assert self._folder
        return self._folder / name if (self._folder / name).is_file() else None

    def _cached(self, name: str) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        path = try_to_load_from_cache(self._repository, name, revision=self._revision)
        return Path(path) if isinstance(path, str) else None

    def _downloaded(self, name: str) -> Path | None:
        from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

        try:
            # A download retries for half a minute when there is no network; this fails at once.
            get_hf_file_metadata(hf_hub_url(self._repository, name, revision=self._revision))
            return Path(hf_hub_download(self._repository, name, revision=self._revision))
        except errors.RemoteEntryNotFoundError:
            return None
        except (
            errors.RepositoryNotFoundError,
            errors.RevisionNotFoundError,
            errors.HFValidationError,
        ) as error:
            raise AsrkitError(
                f"{self.name} is neither a local folder nor a public model at huggingface.co. "
                f"{_REMEDY}"
            ) from error
        except Exception as error:  # the HTTP client, and so its errors, vary with the version
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise AsrkitError(
                f"the encoder {self.name} is not on this machine, and downloading it from "
                f"huggingface.co failed ({cause}). Connect once, or copy its {_CONFIG} and "
                f"{_WEIGHTS} into a folder and give that as --encoder."
            ) from error


class _Tensors:
    """Reads the encoder's tensors one by one, so that the decoder's shards are never fetched."""

    def __init__(self, files: _Files) -> None:
        from safetensors import safe_open

        self._files = files
        path = files.find(_WEIGHTS, _INDEX)
        if path.name == _INDEX:
            self._shards = files.json(_INDEX)["weight_map"]
        else:
            with safe_open(path, "np") as file:
                self._shards = dict.fromkeys(file.keys(), _WEIGHTS)
        # A model that was saved without its output layer has shorter names.
        self._prefix = "encoder." if "encoder.conv1.bias" in self._shards else "model.encoder."

    def __call__(self, name: str) -> Array:
        from safetensors import safe_open

        key = self._prefix + name
        with safe_open(self._files.find(self._shards[key]), "np") as file:
            if file.get_slice(key).get_dtype() == "BF16":
                import ml_dtypes  # noqa: F401  (slow to import; it gives numpy that type)
            return np.asarray(file.get_tensor(key), np.float32)
