"""`asrkit info`."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from asrkit.archive.container import Container, open_container
from asrkit.archive.policies import read_policy
from asrkit.archive.priors import read_prior
from asrkit.archive.reader import Archive
from asrkit.cli import options


@click.command()
@options.archive_input
@click.option("--json", "as_json", is_flag=True, help="Print an object.")
def command(source: Path | None, as_json: bool) -> None:
    """Describe an archive, or any trained file, and how it was made.

    \b
    Example:
      asrkit info am.h5
    """
    describers = {"utterances": _utterances, "prior": _prior, "mask": _mask}
    describers |= {"hmm": _model, "fusion": _policy, "system": _system}
    with open_container(source) as container:
        facts = {
            "kind": container.kind,
            "version": int(container.root.attrs["version"]),
            "synthetic": container.provenance.synthetic,
            "trained_on": len(container.provenance.trained_on),
            **describers[container.kind](container),
        }
        history = container.provenance.history
    if as_json:
        click.echo(json.dumps(facts | {"history": history}, indent=2))
    else:
        click.echo("\n".join([*_outline(facts, ""), "history:", *history_lines(history, "  ")]))


def _utterances(container: Container) -> dict[str, Any]:
    archive = Archive(container)
    speakers, skipped, seconds, transcribed = set(), {}, 0.0, 0
    conditions: Counter[str] = Counter()
    measures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(lambda: [0, 0]))
    for utterance in archive.utterances():
        speakers.add(utterance.speaker)
        seconds += utterance.seconds
        transcribed += utterance.has_text
        conditions[utterance.condition] += 1
        if utterance.skipped:
            skipped[utterance.id] = utterance.skipped
        for name, value in utterance.measures.items():
            if not math.isnan(value):
                sums = measures[utterance.condition][f"mean_{name}"]
                sums[:] = sums[0] + value, sums[1] + 1
    streams = archive.schema.streams
    most_derived = list(streams.values())[-1].front_end
    return {
        "oracle": most_derived.uses_oracle,
        "utterances": len(archive),
        "transcribed": transcribed,
        "speakers": len(speakers - {""}),
        "seconds": round(seconds, 3),
        "streams": {
            name: {"rows": int(archive.offsets(name, range(len(archive), len(archive)))[0])}
            | ({"rate": stream.rate} if stream.rate else {"of": stream.content})
            | ({"columns": stream.shape[0]} if len(stream.shape) == 1 else {})
            for name, stream in streams.items()
        },
        "conditions": {
            condition: {"utterances": count}
            | {name: round(total / n, 2) for name, (total, n) in measures[condition].items()}
            for condition, count in conditions.items()
        },
        "skipped": skipped,
        **asdict(most_derived),
    }


def _prior(container: Container) -> dict[str, Any]:
    trained = read_prior(container)
    mixture = trained.content.mixture
    return {"gaussians": len(mixture.weights) if mixture else 0, **asdict(trained.front_end)}


def _mask(container: Container) -> dict[str, Any]:
    from asrkit.archive.masks import read_mask_network

    trained = read_mask_network(container)
    layers = trained.content.network.layers
    sizes = [len(layers[0]) - 1, *(layer.shape[1] for layer in layers)]
    return {"layers": sizes, **asdict(trained.front_end)}


def _model(container: Container) -> dict[str, Any]:
    from asrkit.archive.models import read_model  # imports numba

    trained = read_model(container)
    model = trained.content
    return {
        "units": len(model.units),
        "states": len(model.state_mixture),
        "mixtures": len(model.mixtures),
        "gaussians": len(model.scorer.rows),
        "vocabulary": len(model.vocabulary),
        "network": bool(model.network),
        "lexicon": len(model.lexicon),
        "decoding": asdict(model.decoding),
        **asdict(trained.front_end),
    }


def _policy(container: Container) -> dict[str, Any]:
    trained = read_policy(container)
    policy = trained.content.policy
    weights = policy.arrays.get("weights")
    by_level = {} if weights is None else {"weights_by_reliability": weights.round(1).tolist()}
    return {"method": policy.method, **by_level, **asdict(trained.front_end)}


def _system(container: Container) -> dict[str, Any]:
    from asrkit.archive.systems import read_system  # imports numba

    bundle = read_system(container)
    model = bundle.parts["model"].content
    return {
        "parts": list(bundle.parts),
        "vocabulary": len(bundle.network.words if bundle.network else model.vocabulary),
        "decoding": asdict(model.decoding),
        "settings": {name: x for name, x in bundle.settings.items() if x is not None},
        **asdict(bundle.front_end),
    }


def _outline(facts: dict[str, Any], indent: str) -> Iterator[str]:
    for name, value in facts.items():
        if value is False or (name == "trained_on" and not value) or value == {}:
            continue
        if not isinstance(value, dict):
            yield f"{indent}{name}: {'yes' if value is True else value}"
        elif indent:
            yield f"{indent}{name}: {_pairs(value)}"
        elif name in ("analysis", "decoding", "settings"):
            yield f"{name}: {_pairs(value)}"
        else:
            yield f"{name}:"
            yield from _outline(value, "  ")


def history_lines(history: list[dict[str, Any]], indent: str) -> Iterator[str]:
    """Each stage with its settings, and under it the histories of its other inputs."""
    for step in history:
        yield f"{indent}{step['stage']}: {_pairs(step['settings'])}"
        for name, earlier in step["inputs"].items():
            yield f"{indent}  {name}:"
            yield from history_lines(earlier, indent + "    ")


def _pairs(settings: dict[str, Any]) -> str:
    return " ".join(
        f"{name}={','.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in settings.items()
        if value is not None and value != []
    )
