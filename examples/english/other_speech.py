"""Make asrkit/ready/other-speech.opus, the speech that `train` teaches a system to reject.

It holds words and short phrases that readers of LibriSpeech said between two dips in level, so that
they begin and end much as a command does. LibriSpeech is by Panayotov, Chen, Povey and Khudanpur
(openslr.org/31), under CC BY 4.0.

    python other_speech.py LibriSpeech/train-clean-5 other-speech.opus
"""

import sys
from pathlib import Path

import av
import numpy as np
import soundfile
from scipy.ndimage import binary_closing, find_objects, label

RATE, BLOCK = 16_000, 160
SECONDS, BIT_RATE = 240, 12_000
DIP_DECIBELS, DIP_BLOCKS = 27, 7  # under the loud speech, and for this long
SHORTEST, LONGEST, MARGIN = 25, 80, 3  # blocks


def bursts(path):
    """The stretches of a recording that lie between dips, at one level."""
    audio, _ = soundfile.read(path, dtype="float32")
    blocks = audio[: len(audio) // BLOCK * BLOCK].reshape(-1, BLOCK)
    level = 10 * np.log10(blocks.var(axis=1) + 1e-12)
    loud = binary_closing(level > np.percentile(level, 95) - DIP_DECIBELS, np.ones(DIP_BLOCKS))
    for (span,) in find_objects(label(loud)[0]):
        if SHORTEST <= span.stop - span.start <= LONGEST and span.start >= MARGIN:
            burst = blocks[span.start - MARGIN : span.stop + MARGIN].ravel()
            edge = np.minimum(np.arange(len(burst)), np.arange(len(burst))[::-1])
            yield burst * np.minimum(edge / (MARGIN * BLOCK), 1) * 0.05 / burst.std()


def main(corpus, output):
    files = sorted(x for x in Path(corpus).rglob("*") if x.suffix in (".flac", ".opus"))
    rng, chosen = np.random.default_rng(0), []
    for number in rng.permutation(len(files)):
        chosen += bursts(files[number])
        if sum(map(len, chosen)) > SECONDS * RATE:
            break
    audio = np.concatenate([chosen[i] for i in rng.permutation(len(chosen))]).astype(np.float32)
    with av.open(output, "w", "ogg") as file:
        file.metadata["comment"] = "From LibriSpeech (Panayotov et al.), CC BY 4.0"
        stream = file.add_stream("libopus", RATE, layout="mono", bit_rate=BIT_RATE)
        frame = av.AudioFrame.from_ndarray(audio[None], "flt", "mono")
        frame.sample_rate = RATE
        file.mux([*stream.encode(frame), *stream.encode(None)])
    print(f"{len(chosen)} pieces")


if __name__ == "__main__":
    main(*sys.argv[1:])
