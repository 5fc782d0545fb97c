"""Give the English system its rejection threshold and its confidences.

usage: calibrate.py SYSTEM.h5 WORDS.h5 COMMANDS.txt SENTENCES.h5 -o english.h5

WORDS has new speakers' single words, of which COMMANDS lists some. Short words are the hardest to
tell from others, so they set the threshold. SENTENCES are tried as a list of phrases, and with
their own trigram.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import asrkit
from asrkit.archive.models import load_model
from asrkit.pipeline.run import Run
from asrkit.systems.files import save_system
from asrkit.systems.loading import load_system, split
from asrkit.training.calibrating import last_of, trials_of, verified, with_centre
from asrkit.training.examples import Examples

RATE = 16_000
_SENTENCES = 60


def main() -> None:
    """Try the system on each task, and write it again."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("system", "words", "commands", "sentences"):
        parser.add_argument(name, type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    given = parser.parse_args()
    pipeline, history = load_system(given.system)
    features, decode = split(pipeline)
    trained = load_model(decode.model)
    with Run() as run:
        words, sentences = run.archive(given.words), run.archive(given.sentences)
        short = Examples(words, range(len(words)), RATE)
        rows = range(0, len(sentences), len(sentences) // _SENTENCES)
        long = Examples(sentences, rows, RATE)
        system = with_centre(run, asrkit.System(pipeline, grammar=given.commands), short.chatter())
        model = replace(trained.content, verifier=last_of(system).trained.content.verifier)
        centred = features | replace(decode, model=replace(trained, content=model))

        def tried(examples: Examples, *, with_non_commands: bool = False, **language):
            flow = examples.trials(with_non_commands=with_non_commands)
            return trials_of(run, asrkit.System(centred, **language), flow)

        found = tried(short, with_non_commands=True, grammar=given.commands)
        decoding = verified(model, "words", found, new_voices=False).decoding
        phrases = sorted({sentences.at(row, []).text for row in rows})
        for kind, trials in tried(long, grammar=phrases[: len(phrases) * 4 // 5]).items():
            found[kind] += trials
        model = replace(verified(model, "words", found, new_voices=False), decoding=decoding)
        found = tried(long, lm=asrkit.train_lm(given.sentences))
        model = verified(model, "ngram", found, new_voices=False)
    decode = replace(decode, model=replace(trained, content=model))
    save_system(given.output, features | decode, trained.front_end, history)


if __name__ == "__main__":
    main()
