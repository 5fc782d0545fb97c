"""Word errors, in per cent, on utterances one at a time and joined into one recording.

    PYTHONPATH=.. python joined.py BABBLE_FOLDER TEST.h5 NAME/system.h5 ...

The utterances are brought to one level, and joined with pauses between them. Those that are tried
alone are cut from that recording, so all columns have the same noise. ECE is the calibration error
of their confidences, which only `train` and `english` calibrate.
"""

import sys
from pathlib import Path

import numpy as np
from calibration import calibration_error
from rapidfuzz.distance import Levenshtein

import asrkit
from asrkit.corpus.audio import audio_files, read_audio, resample
from asrkit.evaluation.edits import word_errors
from asrkit.frontend.mixing import power
from asrkit.pipeline.run import Run

RATE, SNR, UTTERANCES = 16_000, 10, 130
PAUSES = 0.5, 1.5  # seconds
COLUMNS = "each alone", "transcribe", "listen", "ECE words", "ECE sentences"


def levelled(audio):
    return (audio - audio.mean()) * np.float32(0.03 / power(audio) ** 0.5)


def joined(path):
    """The recording, and each utterance's samples in it and words."""
    rng, parts, spans, words = np.random.default_rng(0), [], [], []
    with Run() as run:
        archive = run.archive(path)
        for row in np.unique(np.linspace(0, len(archive) - 1, UTTERANCES, dtype=int)).tolist():
            utterance = archive.at(row, ["audio"])
            parts.append(np.zeros(round(rng.uniform(*PAUSES) * RATE), np.float32))
            start = sum(map(len, parts))
            parts.append(levelled(utterance.streams["audio"]))
            spans.append(slice(start, start + len(parts[-1])))
            words.append(utterance.text.split())
    return np.concatenate(parts), spans, words


def in_babble(audio, folder):
    sounds = map(read_audio, audio_files(folder))
    babble = np.concatenate([levelled(resample(x.samples, x.rate, RATE)) for x in sounds])
    return audio + np.resize(babble, len(audio)) * np.float32(10 ** (-SNR / 20))


def alone(system, audio, spans, said):
    """The words, and the calibration errors of their confidences and of the sentences'."""
    heard, words, sentences = [], [], []
    for span, wanted in zip(spans, said, strict=True):
        piece = system.piece(audio[span], slice(0, None))
        (found,) = system.words([[piece]])
        labels = [word.word for word in found]
        wrong = {x.src_pos for x in Levenshtein.editops(labels, wanted) if x.tag != "insert"}
        words += [(word.confidence, i not in wrong) for i, word in enumerate(found)]
        sentences.append((piece.utterance.measures.get("confidence", 0), labels == wanted))
        heard += found
    return heard, [100 * calibration_error(x) for x in (words, sentences)]


def live(path, audio):
    listener = asrkit.Listener(path, RATE)
    return [word for line in listener.accept(audio) + listener.finish() for word in line.words]


def main(babble, test, *systems):
    clean, spans, said = joined(test)
    words = [word for sentence in said for word in sentence]
    sounds = {"clean": clean, f"babble at {SNR} dB": in_babble(clean, babble)}
    print(f"{len(spans)} utterances, {len(words)} words")
    print(f"{'system':10}{'sound':16}" + "".join(f"{column:>14}" for column in COLUMNS))
    for path in systems:
        system = asrkit.System(path)
        for name, audio in sounds.items():
            heard, calibration = alone(system, audio, spans, said)
            answers = heard, system(audio, RATE), live(path, audio)
            rates = [100 * word_errors(words, [x.word for x in y]) / len(words) for y in answers]
            figures = "".join(f"{figure:14.1f}" for figure in rates + calibration)
            print(f"{path.parent.name:10}{name:16}{figures}", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
