"""How many commands a system gets right, and how much else it takes for one, in per cent.

    PYTHONPATH=.. python rejection.py CORPORA WORK dev|test english arabic built-in

`english` is trained on ten examples of ten words, and `arabic` on the first 30 of its 40 words.
`arabic-1` to `arabic-4` leave out every fourth word instead. `english-mfcc` is trained with
--features mfcc, and `english-from` with --from english. `built-in` is --system english,
with the ten words as its grammar. A trained system is kept in WORK; delete it to train again.

ECE is the calibration error: of what is accepted, and with --no-reject of the commands and of the
commands and other words together.
"""

import sys
from pathlib import Path

import numpy as np
from calibration import calibration_error

import asrkit
from asrkit.corpus.audio import audio_files, read_audio, resample
from asrkit.frontend.mixing import excerpt, mix, seeded
from asrkit.text import word_key, words_of

RATE, ARABIC_WORDS, SENTENCES, NOISE_CLIPS, SNR = 16_000, 30, 130, 140, 10
COLUMNS = "right", f"at {SNR} dB", "other words", "AN4", "noise", "ECE accepted", "commands", "all"
TRAINING = {"mfcc": {"features": "mfcc"}, "from": {"start": "english"}}


def read(path):
    sound = read_audio(path)
    return resample(sound.samples, sound.rate, RATE)


def key(text):
    return [word_key(word) for word in words_of(text)]


def in_noise(audio, noises, number):
    noise = excerpt(noises[number % len(noises)], seeded(0, str(number)), len(audio))
    return mix(audio, noise, [SNR])[0][0]


def an4_sentences(corpora, part, commands):
    """Some of those that are not among the commands."""
    lists = (corpora / f"an4/etc/an4_{part}.{x}" for x in ("fileids", "transcription"))
    pairs = list(zip(*(path.read_text().splitlines() for path in lists), strict=True))
    for name, line in pairs[:: len(pairs) // SENTENCES]:
        if key(line.split("(")[0].replace("<s>", "").replace("</s>", "")) not in commands:
            yield read(next((corpora / "an4/wav").glob(f"{name.strip()}.*")))


def system_for(name, words, corpus, work):
    if name == "built-in":
        return asrkit.System("english", grammar=words)
    if not (file := work / f"{name}.h5").exists():
        (work / name).mkdir(parents=True, exist_ok=True)
        for link in (work / name / word for word in words):
            link.unlink(missing_ok=True)
            link.symlink_to((corpus / "train" / link.name).resolve())
        settings = TRAINING.get(name.partition("-")[2], {})
        asrkit.train(work / name, folders="words", **settings).save(file)
    return asrkit.System(file)


def measure(corpora, work, part, name):
    language, _, variant = name.partition("-")
    corpus = corpora / "commands" / ("english" if name == "built-in" else language)
    words = sorted(folder.name for folder in (corpus / "train").iterdir())
    if variant.isdigit():
        del words[int(variant) - 1 :: 4]
    words = words[:ARABIC_WORDS]
    system = system_for(name, words, corpus, work)
    lenient = asrkit.System(system.pipeline, reject=False)
    rest = "train" if part == "dev" else "test"
    noises = [read(path) for path in audio_files(corpora / "noise" / rest)]
    files = [*audio_files(corpus / part)]
    others = [path for path in files if path.parent.name not in words]
    others = others or list(audio_files(corpus / f"other-words-{part}"))
    files = [path for path in files if path.parent.name in words]

    def is_right(heard, path):
        return key(" ".join(word.word for word in heard)) == key(path.parent.name)

    def accepted(sounds):
        return 100 * np.mean([bool(system(audio, RATE)) for audio in sounds])

    right, noisy, answers = [], [], []
    for number, path in enumerate(files + others):
        heard = system(audio := read(path), RATE)
        if number < len(files):
            right.append(is_right(heard, path))
        if number < len(files) and number % 3 == 0:
            noisy.append(is_right(system(in_noise(audio, noises, number), RATE), path))
        if best := heard or lenient(audio, RATE):
            sure = np.prod([word.confidence for word in best])
            answers.append((sure, is_right(best, path), bool(heard), number >= len(files)))
    sentences = an4_sentences(corpora, rest, list(map(key, words)))
    return (
        100 * np.mean(right),
        100 * np.mean(noisy),
        100 * sum(is_taken and is_other for _, _, is_taken, is_other in answers) / len(others),
        accepted(in_noise(audio, noises, number) for number, audio in enumerate(sentences)),
        accepted(
            excerpt(noises[n % len(noises)], seeded(1, str(n)), RATE * (1 + n % 2))
            for n in range(NOISE_CLIPS)
        ),
        100 * calibration_error([answer[:2] for answer in answers if answer[2]]),
        100 * calibration_error([answer[:2] for answer in answers if not answer[3]]),
        100 * calibration_error([answer[:2] for answer in answers]),
    )


def main(corpora, work, part, *names):
    print(f"{part:12}", *(f"{column:>12}" for column in COLUMNS))
    for name in names:
        figures = measure(Path(corpora), Path(work), part, name)
        print(f"{name:12}", *(f"{figure:12.1f}" for figure in figures), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
