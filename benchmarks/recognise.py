"""One recogniser on some WAV files, each alone: `recognise.py NAME < JOB.json`.

It prints the texts, and the processor seconds that they took once the recogniser was loaded. The
peers live in an environment of their own, so each recogniser imports only what it needs.
"""

import json
import re
import sys
import tempfile
import time
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Job = dict[str, Any]
Recogniser = Callable[[NDArray[np.int16]], str]
RATE = 16_000


def with_asrkit(job: Job) -> Recogniser:
    """The system that `asrkit train` made."""
    import asrkit

    system = asrkit.System(job["system"], reject=False)
    return lambda audio: " ".join(word.word for word in system(audio, RATE))


def with_whisper(job: Job) -> Recogniser:
    """Told the language and shown examples, and stopped if it starts to repeat itself."""
    from faster_whisper import WhisperModel

    model = WhisperModel(job["whisper"], "cpu", compute_type="int8", cpu_threads=1)

    def recognise(audio: NDArray[np.int16]) -> str:
        segments, _ = model.transcribe(
            audio.astype("f") / 32768,
            language="en",
            initial_prompt=job["prompt"],
            beam_size=5,
            temperature=0,
            without_timestamps=True,
            no_speech_threshold=None,
            max_new_tokens=8 if job["commands"] else 48,
        )
        return " ".join(segment.text for segment in segments)

    return recognise


def with_pocketsphinx(job: Job) -> Recogniser:
    """Its English model and dictionary, with the task's commands or trigram, and wide beams."""
    from pocketsphinx import Decoder

    decoder = Decoder(lm=None, loglevel="FATAL", beam=1e-80, pbeam=1e-80, wbeam=1e-60)
    for line in Path(job["lexicon"]).read_text().splitlines() if job["lexicon"] else ():
        word, *phones = re.sub(r"\(\d+\)", "", line).split() or [""]
        if phones and not decoder.lookup_word(word.lower()):
            decoder.add_word(word.lower(), " ".join(phones), False)
    if commands := job["commands"]:
        decoder.config["bestpath"] = False  # or it may answer with less than a whole command
        grammar = f"#JSGF V1.0; grammar g; public <s> = {' | '.join(commands)};"
        decoder.add_jsgf_string("task", grammar)
    else:
        with tempfile.NamedTemporaryFile("w", suffix=".arpa") as lm:
            lm.write(Path(job["lm"]).read_text().lower())
            lm.flush()
            decoder.add_lm_file("task", lm.name)
    decoder.activate_search("task")

    def recognise(audio: NDArray[np.int16]) -> str:
        decoder.reinit_feat()  # it would carry its estimate of the noise over from the last file
        decoder.start_utt()
        decoder.process_raw(audio.tobytes(), full_utt=True)
        decoder.end_utt()
        return str(hypothesis.hypstr) if (hypothesis := decoder.hyp()) else ""

    return recognise


RECOGNISERS = {
    "asrkit": with_asrkit,
    "whisper-small": with_whisper,
    "PocketSphinx": with_pocketsphinx,
}


def _read(path: str) -> NDArray[np.int16]:
    with wave.open(path) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16)


def main(name: str, job: Job) -> None:
    recognise, recordings = RECOGNISERS[name](job), list(map(_read, job["files"]))
    if name == "asrkit":
        recognise(recordings[0])  # it loads its kernels at the first call
    start = time.process_time()
    texts = list(map(recognise, recordings))
    print(json.dumps({"texts": texts, "seconds": time.process_time() - start}))


if __name__ == "__main__":
    main(sys.argv[1], json.load(sys.stdin))
