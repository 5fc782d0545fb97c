"""`asrkit bundle`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from asrkit.archive.container import Container, open_container
from asrkit.archive.frontend import FrontEnd, check_front_end
from asrkit.archive.policies import check_policy
from asrkit.archive.reader import open_archive
from asrkit.archive.systems import Bundle, read_part, save_system
from asrkit.cli import options
from asrkit.cli.messages import announce_compilation, chat
from asrkit.cli.runner import Run
from asrkit.cli.searching import decoding_options, read_network
from asrkit.cli.two_streams import NBEST, weight_options
from asrkit.errors import AsrkitError
from asrkit.stages.system import System

_FUSING = ("weight", "nbest")
# A stage's setting that holds the fingerprint of a trained file, and the command that makes one.
_NEEDS = {"model": "train-mask", "prior": "train-prior"}


@click.command()
@options.model
@click.option(
    "--like",
    type=options.PATH,
    help="Features or hypotheses from the chain to repeat; - is standard input.  "
    "[default: the chain that the model was trained on]",
)
@click.option(
    "--part",
    "parts",
    multiple=True,
    type=options.PATH,
    help="A mask network or a prior that the chain uses. Repeatable.",
)
@decoding_options
@click.option("--video-model", type=options.PATH, help="The lips' model, to fuse with.")
@weight_options
@click.option(
    "--nbest", default=NBEST, type=click.IntRange(1, 1000), help="Sentences that `fuse` lists."
)
@options.allow_mismatch
@options.stage(skip_bad=False, keep=False)
def command(
    run: Run,
    model_path: Path,
    like: Path | None,
    parts: tuple[Path, ...],
    grammar: Path | None,
    lm: Path | None,
    video_model: Path | None,
    policy_path: Path | None,
    allow_mismatch: bool,
    **settings: Any,
) -> None:
    """Pack a front end, models and a grammar into one file, for `transcribe`.

    The options after --part are those that `decode`, or `fuse`, would be given.

    \b
    Examples:
      asrkit bundle --model am.h5 -o system.h5
      asrkit bundle --model am.h5 --like restored.mfcc.h5 --part prior.h5 -o paper.h5
    """
    announce_compilation()
    settings = _used(settings, fusing=bool(video_model))
    with ExitStack() as stack:
        named = {"model": (model_path, "hmm"), "video_model": (video_model, "hmm")}
        named["policy"] = policy_path, "fusion"
        files = {
            name: stack.enter_context(open_container(path, kind))
            for name, (path, kind) in named.items()
            if path
        }
        model = read_part(files["model"])
        front_end = _front_end(like) if like else model.front_end
        check_front_end(
            front_end, str(like), model.front_end, str(model_path), allow_mismatch=allow_mismatch
        )
        offered = [stack.enter_context(open_container(path)) for path in parts]
        files |= _stage_files(front_end, offered)
        trained = {name: read_part(file) for name, file in files.items()}
        kinds = [
            trained[x].front_end.analysis["kind"] for x in named if "model" in x and x in files
        ]
        if "kaldi" in kinds or (video_model and [x == "lips" for x in kinds] != [False, True]):
            raise AsrkitError(
                f"{model_path} must be trained on features from `featurize`; to fuse, it must be "
                "the audio's, and --video-model the lips'."
            )
        if policy_path:
            models = [model.content, trained["video_model"].content]
            check_policy(trained["policy"], policy_path, front_end, models, allow=allow_mismatch)
        network, seen = read_network(model.content, grammar, lm, phones=settings.get("phones"))
        bundle = Bundle(front_end, trained, network, settings)
        System(bundle)  # what cannot be put together is refused now, and not when it is used
        provenance = run.provenance(seen, **{name: x.provenance for name, x in files.items()})
        save_system(run.output, bundle, files, provenance)
    chat(f"wrote {run.output or 'a system'} with {', '.join(files)}")


def _used(settings: dict[str, Any], *, fusing: bool) -> dict[str, Any]:
    """Those of `fuse`, or those of `decode`."""
    idle = [name for name in settings if (name in _FUSING) != fusing]
    for param in click.get_current_context().command.params:
        if param.name in (*idle, "lm" if fusing else "policy_path") and options.was_given(
            param.name
        ):
            remedy = "Leave out one of them" if fusing else "Add that, or leave it out"
            raise AsrkitError(
                f"{param.opts[0]} has no effect {'with' if fusing else 'without'} --video-model. "
                f"{remedy}."
            )
    return {name: value for name, value in settings.items() if name not in idle}


def _front_end(like: Path) -> FrontEnd:
    with open_archive(None if str(like) == "-" else like) as archive:
        return archive.schema.streams[archive.require("words", "features")].front_end


def _stage_files(front_end: FrontEnd, offered: list[Container]) -> dict[str, Container]:
    """For each stage that used a trained file, the one with that fingerprint."""
    known: dict[str, Container] = {}
    for file in offered:
        if file.kind not in ("mask", "prior"):
            raise AsrkitError(f"{file.name} is no mask network or prior. Leave it out of --part.")
        content = read_part(file).content
        members = [content] if file.kind == "mask" else filter(None, content)
        known |= {member.fingerprint: file for member in members}
    files = {}
    for stage, settings in front_end.enhancement.items():
        for name in settings.keys() & _NEEDS:
            if settings[name] not in known:
                raise AsrkitError(
                    f"`{stage}` used a file from `{_NEEDS[name]}` that was not given. "
                    "Name it with --part."
                )
            files[stage] = known[settings[name]]
    if unused := [file.name for file in offered if file not in files.values()]:
        raise AsrkitError(
            f"the chain does not use {unused[0]}. Give --like an archive that was made with it."
        )
    return files
