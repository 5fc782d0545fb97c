"""What a user of python_speech_features or hmmlearn would run, as a process to time."""

import sys
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
import soundfile


def features(folder: str) -> None:
    """MFCC with both deltas, of a Kaldi data directory's recordings."""
    from python_speech_features import delta, mfcc

    for line in Path(folder, "wav.scp").read_text().splitlines():
        audio, rate = soundfile.read(line.split(maxsplit=1)[1])
        static = mfcc(audio, rate, nfilt=23, appendEnergy=False, winfunc=np.hamming)
        slopes = delta(static, 2)
        np.hstack([static - static.mean(axis=0), slopes, delta(slopes, 2)])


def word_models(archive: str) -> None:
    """A left-to-right GMMHMM of 8 states and 4 Gaussians for each word, in 10 iterations."""
    from hmmlearn.hmm import GMMHMM

    examples = defaultdict(list)
    with h5py.File(archive) as file:
        stream = file["streams/features"]
        parts = np.split(stream["data"][()], stream["offsets"][1:-1])
        for word, frames in zip(file["columns/text"].asstr(), parts, strict=True):
            examples[word].append(frames)
    for parts in examples.values():
        model = GMMHMM(8, 4, n_iter=10, init_params="mcw", random_state=0)
        model.startprob_ = np.eye(8)[0]
        model.transmat_ = (np.eye(8) + np.eye(8, k=1)) / np.append(np.full(7, 2), 1)[:, None]
        model.fit(np.concatenate(parts), list(map(len, parts)))


if __name__ == "__main__":
    {"features": features, "word-models": word_models}[sys.argv[1]](sys.argv[2])
