"""Speech recognition in noise. docs/python.md describes the names here, which are kept stable."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from asrkit.archive.models import load_model as load_model
    from asrkit.archive.models import save_model as save_model
    from asrkit.archive.priors import load_prior as load_prior
    from asrkit.archive.reader import open_archive as open_archive
    from asrkit.archive.writer import write_archive as write_archive
    from asrkit.errors import AsrkitError as AsrkitError
    from asrkit.estimation.convert import from_hmmlearn as from_hmmlearn
    from asrkit.estimation.convert import to_hmmlearn as to_hmmlearn
    from asrkit.frontend.cepstrum import Features as Features
    from asrkit.frontend.masks import combined_mask as combined_mask
    from asrkit.frontend.noise import tracked_noise as tracked_noise
    from asrkit.frontend.reconstruction import joint_bound as joint_bound
    from asrkit.frontend.spectrum import Spectrum as Spectrum
    from asrkit.frontend.spectrum import log_mel as log_mel
    from asrkit.search.recognition import Decoder as Decoder
    from asrkit.stages.system import System as System
    from asrkit.stages.system import Word as Word
    from asrkit.utterance import Utterance as Utterance

# Each is imported when it is first used, since every command starts by importing this package.
_NAMES = {
    "archive.models": ["load_model", "save_model"],
    "archive.priors": ["load_prior"],
    "archive.reader": ["open_archive"],
    "archive.writer": ["write_archive"],
    "errors": ["AsrkitError"],
    "frontend.cepstrum": ["Features"],
    "frontend.masks": ["combined_mask"],
    "frontend.noise": ["tracked_noise"],
    "frontend.reconstruction": ["joint_bound"],
    "frontend.spectrum": ["Spectrum", "log_mel"],
    "estimation.convert": ["from_hmmlearn", "to_hmmlearn"],
    "search.recognition": ["Decoder"],
    "stages.system": ["System", "Word"],
    "utterance": ["Utterance"],
}


def __dir__() -> list[str]:
    return sorted(name for names in _NAMES.values() for name in names)


if not TYPE_CHECKING:  # or a misspelt name would pass the type checker

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES.items():
            if name in names:
                return getattr(import_module(f"asrkit.{module}"), name)
        raise AttributeError(f"module 'asrkit' has no attribute {name!r}")
