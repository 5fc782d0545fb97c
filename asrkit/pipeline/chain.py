"""Running commands in a row, as a shell's pipe would but in one process."""

from dataclasses import replace
from typing import NamedTuple

from asrkit.errors import AsrkitError
from asrkit.pipeline.operation import Operation
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.stage import Stage
from asrkit.scratch import temporary_folder


class Call(NamedTuple):
    """An operation, and the archives that it is to read."""

    operation: Operation
    inputs: tuple[Input, ...]


def run_chain(run: Run, calls: list[Call]) -> None:
    """Write the last call's output. Each of the others feeds the next."""
    last = calls[-1].operation
    last.check_output(run)
    for number, (operation, inputs) in enumerate(calls):
        if number and not operation.reads_pipe(inputs):
            raise AsrkitError(
                f"`{operation.command}` would not read what comes before it. Put it first, or "
                "leave out its IN."
            )
    for operation, inputs in calls[:-1]:
        operation.start(run)
        if isinstance(operation, Stage):
            # Named as in a pipe: it is no longer what the file at the chain's start holds.
            run.piped = replace(operation.flow(run, *inputs), name="standard input")
        else:
            folder = run.enter_context(temporary_folder())
            output, run.output = run.output, folder / operation.command
            operation.write(run, *inputs)
            run.piped, run.output = run.output, output
    last.start(run)
    last.write(run, *calls[-1].inputs)
