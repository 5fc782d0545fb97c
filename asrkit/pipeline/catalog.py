"""Where each command is described. Listing them imports nothing, so that --help is quick."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from asrkit.pipeline.operation import Operation

_ROOT = Path(__file__).parents[1]
# In the order of a recipe. A module of `stages` is a command even if it is not listed.
_GROUPS = {
    "From recordings to words": "training.train systems.transcribe systems.listen systems.bundle",
    "Data": "stages.import_ stages.synth stages.add_noise stages.augment",
    "Front end": "stages.estimate_noise training.train_mask stages.mask training.train_prior "
    "stages.reconstruct stages.featurize",
    "Recognition": "training.train_hmm training.train_lm training.tune stages.decode stages.align",
    "Audio and lips together": "stages.spoil_video training.train_fusion stages.fuse",
    "Results": "results.score results.score_mask results.plot results.report",
    "Any archive": "results.info stages.subset stages.merge results.export",
}
# Commands with a further method that is described elsewhere.
_MORE = {
    "decode": "systems.stages",
    "align": "systems.stages",
    "import": "systems.splitting",
    "featurize": "stages.common.lip_features",
}


@cache
def command_groups() -> dict[str, dict[str, str]]:
    """Under each heading, the commands with their modules."""
    groups = {title: modules.split() for title, modules in _GROUPS.items()}
    listed = {module for modules in groups.values() for module in modules}
    found = (f"stages.{path.stem}" for path in sorted((_ROOT / "stages").glob("[!_]*.py")))
    groups["Other stages"] = [module for module in found if module not in listed]
    return {title: {_name(x): x for x in modules} for title, modules in groups.items() if modules}


def command_modules() -> dict[str, str]:
    """Every command's module."""
    return {name: module for group in command_groups().values() for name, module in group.items()}


def summary(module: str) -> str:
    """The first line of a module's docstring."""
    with _ROOT.joinpath(*module.split(".")).with_suffix(".py").open(encoding="utf-8") as source:
        return source.readline().strip().strip('"')


def operations(command: str) -> list[type[Operation]]:
    """A command's methods, its default first; none if there is no such command."""
    from asrkit.pipeline.operation import OPERATIONS

    if module := command_modules().get(command):
        import_module(f"asrkit.{module}")
        import_module(f"asrkit.{_MORE.get(command, module)}")
        return OPERATIONS[command]
    return []


def _name(module: str) -> str:
    return module.rpartition(".")[2].strip("_").replace("_", "-")
