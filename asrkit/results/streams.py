"""The part of `score` that takes timed references, and the lines of a stream."""

from pathlib import Path

from asrkit.errors import AsrkitError
from asrkit.evaluation.formats import format_for, formatted
from asrkit.evaluation.timed import read_hypotheses, read_references, score_stream, stream_table
from asrkit.evaluation.tokens import Tokenizer
from asrkit.pipeline.run import Input, Run
from asrkit.results.scoring import ScoringSettings, is_text
from asrkit.text import read_lines


def is_timed(settings: ScoringSettings, inputs: tuple[Input, ...]) -> bool:
    """Whether --ref is CTM or STM, or the hypotheses are JSON. `listen` may have printed none."""
    if not settings.ref:
        return False
    if Path(settings.ref).suffix.lower() in (".ctm", ".stm"):
        return True
    for path in (Path(x) for x in inputs if isinstance(x, Path | str) and is_text(Path(x))):
        first = next(filter(None, map(str.strip, read_lines(path, settings.encoding))), "")
        if first in ("[", "[]") or first.startswith(('{"', '[{"')):
            return True
        if not first and path.suffix in (".json", ".jsonl"):
            return True
    return False


def write_stream_scores(
    settings: ScoringSettings,
    run: Run,
    inputs: tuple[Input, ...],
    seconds: float | None,
    *,
    as_json: bool,
) -> None:
    """Write a row, or an object, for each file of hypotheses."""
    paths = [Path(x) for x in inputs if isinstance(x, Path | str) and Path(x).suffix != ".h5"]
    if len(paths) < len(inputs):
        raise AsrkitError(
            "timed references need timed sentences. Give as IN a file of what `listen` or "
            "`transcribe --json` printed."
        )
    if settings.grammar or settings.present_only:
        raise AsrkitError(
            "--grammar and --present-only have no effect on timed references. Leave them out."
        )
    names = settings.name or tuple(map(str, paths))
    if len(names) != len(paths):
        raise AsrkitError("names and files do not pair up. Give each file its own --name.")
    run.protect(paths)
    references = read_references(Path(settings.ref or ""), settings.encoding)
    tokens = Tokenizer(settings.unit, settings.mapping(), settings.ignore)
    summaries = [
        score_stream(name, references, read_hypotheses(path, settings.encoding), tokens, seconds)
        for name, path in zip(names, paths, strict=True)
    ]
    kind, whole = format_for(run.output, as_json=as_json), summaries if paths[1:] else summaries[0]
    run.write_text([formatted(kind, [stream_table(summaries)], summaries, whole)])
