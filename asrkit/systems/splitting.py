"""The --system of `import`, which lets a recogniser find the speech that --split cuts out."""

from dataclasses import KW_ONLY, replace
from pathlib import Path

from asrkit.arrays import Array
from asrkit.corpus.audio import resample
from asrkit.corpus.cutting import SpeechFinder
from asrkit.errors import AsrkitError
from asrkit.frontend.activity import MIN_PAUSE
from asrkit.parallel import ONE_WORKER
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import REQUIRED, setting
from asrkit.stages.import_ import Import
from asrkit.systems.ready import READY


class ImportWithSystem(Import, command="import", method="system"):
    """Read recordings, and cut them at the pauses that a system hears."""

    implied_by = "system"

    _: KW_ONLY
    system: Path | str = setting(
        REQUIRED,
        "Like --split, but this system's model finds the pauses, which is more reliable in noise.",
        choices=READY,
        metavar="FILE|english",
    )

    def speech_finder(self, run: Run) -> SpeechFinder:
        from asrkit.systems.system import System  # a plain `import` starts without the search

        # Without rejection, all speech is kept, in the system's grammar or not.
        system = System(self.system, reject=False, min_pause=self.min_pause or MIN_PAUSE)
        run.protect_sources(system.provenance)
        if not (finder := system.finder):
            raise AsrkitError(f"{self.system} only reads lips. Use --split without --system.")

        def find(audio: Array, rate: int) -> list[slice]:
            spans = finder.spans(resample(audio, rate, finder.rate), ONE_WORKER)
            scale = rate / finder.rate
            return [slice(int(x.start * scale), int(x.stop * scale)) for x, _ in spans]

        return find

    def flow(self, run: Run, *inputs: Input) -> Flow:
        return replace(super().flow(run, *inputs), may_fork=False)  # for an encoder's sake
