"""Save a front end, model and grammar as one system file, for `transcribe` and `listen`.

Give the chain of stages from audio to words, written as for `run`. Or give --model with the options
of `decode` or `fuse`, to use the front end that the model was trained on. Or give --system with
those options, to change an existing system.

Examples:
  asrkit bundle 'reconstruct --prior prior.h5 | featurize | decode --model am.h5' -o vts.h5
  asrkit bundle --model am.h5 -o system.h5
"""

from pathlib import Path
from typing import Any

from asrkit.acoustic.model import Model
from asrkit.archive.frontend import FrontEnd
from asrkit.archive.models import load_model
from asrkit.archive.trained import Part, Trained, load_trained
from asrkit.errors import AsrkitError
from asrkit.messages import inform
from asrkit.pipeline.run import Data, Input, Run
from asrkit.pipeline.settings import setting
from asrkit.pipeline.stage import Pipeline
from asrkit.stages.common.searching import DecodingSettings
from asrkit.stages.common.two_streams import NBEST
from asrkit.stages.decode import Decode
from asrkit.stages.fuse import Fuse, WeightSettings
from asrkit.systems.files import parts_of
from asrkit.systems.loading import load_system, split, with_settings
from asrkit.systems.ready import system_setting
from asrkit.systems.recorded import PART_MAKERS, by_fingerprint, front_stages
from asrkit.systems.system import System

_PIPE = "-"


class Bundle(WeightSettings, DecodingSettings, command="bundle"):
    """Write a system file."""

    inputs = 0

    chain: Pipeline | None = setting(
        None, "The stages.", argument=True, metavar="['STAGE | STAGE ...']"
    )
    model: Part[Model] | None = setting(None, "An acoustic model from `train-hmm`.")
    system: Path | str | None = system_setting(None)
    like: Data | None = setting(
        None, "Take the front end from these features or hypotheses instead; - is standard input."
    )
    part: tuple[Part[Any], ...] = setting((), "A mask network or a prior that the front end uses.")
    video_model: Part[Model] | None = setting(None, "A lip-reading model, to fuse with.")
    nbest: int = setting(NBEST, "The length of `fuse`'s N-best lists.", between=(1, 1000))

    def check(self) -> None:
        if self.chain and (others := self.changed().keys() - {"chain"}):
            flag = self.parameters()[min(others)].flag
            raise AsrkitError(f"{flag} has no effect beside a chain. Give it to its stage.")
        if not (self.chain or self.model or self.system):
            raise AsrkitError(
                "there is nothing to bundle. Give a chain of stages, --model or --system."
            )
        super().check()

    def reads_pipe(self, inputs: tuple[Input, ...]) -> bool:
        return str(self.like) == _PIPE

    def write(self, run: Run, *inputs: Input) -> None:
        pipeline = self.chain or self._pipeline(run)
        for stage in pipeline:
            run.protect(stage.files())
        system = System(pipeline)  # what cannot be put together is refused now, and not in use
        system.provenance = system.provenance.with_files(run.made_from)
        system.save(run.output)
        inform(f"wrote {run.output or 'a system'} with {', '.join(parts_of(system.pipeline))}")

    def _pipeline(self, run: Run) -> Pipeline:
        if self.system:
            pipeline, provenance = load_system(self.system)
            run.protect_sources(provenance)
            front, own = split(pipeline)
            return front | with_settings(
                own, {x: y for x, y in self.changed().items() if x != "system"}
            )
        assert self.model
        model = load_model(self.model)
        front_end = model.front_end
        if self.like is not None:
            like = run.flow(None if str(self.like) == _PIPE else self.like)
            front_end = like.stream("words", "features").front_end
        last: type[Decode | Fuse] = Fuse if self.video_model else Decode
        settings = {x: y for x, y in self.changed().items() if x not in ("model", "like", "part")}
        for name in settings:
            if name not in last.parameters() or (name == "nbest" and last is Decode):
                fusing = last is Fuse
                remedy = "Leave out one of them" if fusing else "Add that, or leave it out"
                raise AsrkitError(
                    f"{self.parameters()[name].flag} has no effect "
                    f"{'with' if fusing else 'without'} --video-model. {remedy}."
                )
        parts = _stage_parts(front_end, [load_trained(part, None) for part in self.part])
        return front_stages(front_end, parts) | last(model, **settings)


def _stage_parts(front_end: FrontEnd, offered: list[Trained[Any]]) -> dict[str, Trained[Any]]:
    """For each stage that used a trained file, the one with that fingerprint."""
    known = by_fingerprint(offered)
    files = {}
    for stage, settings in front_end.enhancement.items():
        for name in settings.keys() & PART_MAKERS:
            if settings[name] not in known:
                raise AsrkitError(
                    f"`{stage}` used a file from `{PART_MAKERS[name]}` that was not given. "
                    "Name it with --part."
                )
            files[stage] = known[settings[name]]
    if unused := [file.name for file in offered if not any(file is x for x in files.values())]:
        raise AsrkitError(
            f"the chain does not use {unused[0]}. Give --like an archive that was made with it."
        )
    return files
