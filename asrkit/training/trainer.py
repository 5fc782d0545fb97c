"""What the operations that train have in common."""

from dataclasses import KW_ONLY

from asrkit.archive.trained import Trained
from asrkit.pipeline.operation import Reduction
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import skip_bad_setting


class Trainer[Content](Reduction[Trained[Content]]):
    """Its result is a trained file."""

    _: KW_ONLY
    skip_bad: bool = skip_bad_setting()

    def write(self, run: Run, *inputs: Input) -> None:
        trained = self.result(run, *inputs)
        trained.save(run.output)
        run.finish(trained.provenance)
