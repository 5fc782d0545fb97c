"""From recordings to a paper's table and figure, in Python alone.

    python examples/experiment.py RECORDINGS OUT [NOISE ...]

RECORDINGS is anything that `asrkit import` reads, with transcripts. A fifth of the speakers are
held out, and tested in white noise and each NOISE file or folder. OUT gets the results.
"""

import sys
from pathlib import Path

import numpy as np

import asrkit


@asrkit.stage(writes="restored")
def spectral_subtraction(logmel: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """A method of our own. Its parameters name the streams that it reads."""
    power = np.exp(logmel)
    return np.log(np.maximum(power - np.exp(noise), 0.1 * power))


def main(recordings: str, out: str, *noises: str) -> None:
    """Train on clean speech, and compare three front ends in noise."""
    corpus = asrkit.Import(recordings)()
    train, test = (asrkit.Subset(split=(80, 20), part=x)(corpus) for x in ("train", "test"))

    model = asrkit.train_hmm(asrkit.Mfcc()(train), gaussians=4)
    prior = asrkit.train_prior(train, gaussians=0)
    recognise = asrkit.Mfcc() | asrkit.Decode(model)
    reconstruct = asrkit.TrackNoise() | asrkit.CombinedMask() | asrkit.Reconstruct(prior)
    systems = {
        "baseline": recognise,
        "subtraction": asrkit.TrackNoise() | spectral_subtraction | recognise,
        "reconstruction": reconstruct | recognise,
    }

    noisy = asrkit.AddNoise(snr=["clean", 20, 10, 0], noise=["white", *noises])(test)
    hypotheses = {name: system(noisy) for name, system in systems.items()}
    scores = asrkit.score(hypotheses)
    print(scores)

    folder = Path(out)
    scores.save(folder / "table.tex")
    scores.save(folder / "table.csv")
    asrkit.plot(scores, size="17x7cm").savefig(folder / "figure.pdf")
    page = asrkit.report(hypotheses, audio=noisy, part=prior)
    (folder / "report.html").write_text(page, "utf-8")
    systems["reconstruction"].save(folder / "system.h5")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
