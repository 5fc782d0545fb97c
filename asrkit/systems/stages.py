"""A whole system as one stage: the --system of `decode` and `align`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from asrkit.archive.schema import audio_stream
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import setting
from asrkit.pipeline.stage import Pipeline, Step, Transform, each
from asrkit.stages.align import Align, AlignmentSettings
from asrkit.stages.common.searching import DecodingSettings
from asrkit.stages.decode import Decode
from asrkit.systems.ready import system_setting

# `decode --model` and `align --model` import this module too, and should not wait for all that a
# system may need.
if TYPE_CHECKING:
    from asrkit.stages.fuse import Fuse


class SystemStage(Transform):
    """It takes audio of any rate through a system's front end, and then through a last stage."""

    implied_by = "system"

    system: Path | str = system_setting()

    def last_stage(self, own: Decode | Fuse) -> Transform:
        """What takes the place of the system's `own` last stage."""
        raise NotImplementedError

    def flow(self, run: Run, *inputs: Input) -> Flow:
        from asrkit.systems.loading import load_system, packed, split

        pipeline, provenance = load_system(self.system)
        run.protect_sources(provenance)
        front, own = split(packed(pipeline))
        upstream = run.flow(*inputs)
        shared = {"skip_bad": self.skip_bad, "keep": self.keep}
        stages = [replace(stage, **shared) for stage in (*front, self.last_stage(own))]
        trained_on = own.trained.front_end
        rate = (trained_on.hints | trained_on.analysis).get("rate")
        if "features" in upstream.schema.streams and "audio" not in upstream.schema.streams:
            stages = stages[-1:]
        flow = Pipeline(*stages).flow(run, self._resampled(upstream, rate))
        made = self.after(upstream.provenance, system=provenance)
        return replace(
            flow, provenance=replace(made, trained_on=made.trained_on | flow.provenance.trained_on)
        )

    def _resampled(self, upstream: Flow, rate: int | None) -> Flow:
        from asrkit.corpus.audio import resample

        stored = upstream.schema.streams.get("audio")
        if not (stored and rate) or stored.rate == rate:
            return upstream
        process = each(
            lambda u: u.streams.update(audio=resample(u.streams["audio"], int(stored.rate), rate))
        )
        return self.applied(Step(process, ["audio"], {"audio": audio_stream(rate)}), upstream)


class DecodeWithSystem(SystemStage, DecodingSettings, command="decode", method="system"):
    """Recognise the words in audio with a finished system, each utterance as one sentence."""

    nbest: int = setting(1, "The length of the N-best list.", between=(1, 1000))

    def last_stage(self, own: Decode | Fuse) -> Transform:
        from asrkit.systems.loading import with_settings

        return with_settings(own, {x: y for x, y in self.changed().items() if x != "system"})


class AlignWithSystem(SystemStage, AlignmentSettings, command="align", method="system"):
    """Align the transcripts of audio with a finished system's front end and model."""

    def last_stage(self, own: Decode | Fuse) -> Transform:
        settings = {x: y for x, y in self.changed().items() if x != "system"}
        return replace(
            Align(own.trained, exact=False, allow_mismatch=own.allow_mismatch), **settings
        )
