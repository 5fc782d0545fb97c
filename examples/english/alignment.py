"""How well `align --system english` places a long transcript that has mistakes.

usage: alignment.py LIBRISPEECH_FOLDER WORK [MINUTES]

The folder's sentences are joined into one recording. The transcript lacks one sentence in ten, and
3 % of its words are changed for others.
"""

import sys
import time
from pathlib import Path

import numpy as np

import asrkit

folder, work, *length = sys.argv[1:]
minutes, rate, rng = float(length[0]) if length else 30.0, 16000, np.random.default_rng(0)

sentences, seconds = [], 0.0
for sentence in asrkit.Import(folder)():
    if (seconds := seconds + sentence.seconds) > 60 * minutes:
        break
    sentences.append(sentence)
edges = np.cumsum([0, *(sentence.seconds for sentence in sentences)])
vocabulary = sorted({word for sentence in sentences for word in sentence.text.split()})
is_missing = np.arange(len(sentences)) % 10 == 5
said = [(i, x) for i in np.flatnonzero(~is_missing) for x in sentences[i].text.split()]
homes, is_changed = np.array([i for i, _ in said]), rng.random(len(said)) < 0.03
words = [
    rng.choice(vocabulary) if changed else x
    for (_, x), changed in zip(said, is_changed, strict=True)
]

audio = np.concatenate([sentence.streams["audio"] for sentence in sentences])
joined = Path(work, f"joined-{minutes:g}.h5")
talk = asrkit.Utterance("talk", text=" ".join(words), streams={"audio": audio})
asrkit.write_archive(joined, [talk], rate=rate)

started = time.process_time()
found = asrkit.AlignWithSystem("english")(joined, jobs=1)[0].streams
spent = time.process_time() - started

aligned, doubts = found["aligned_words"], found["aligned_doubts"]
middles = (aligned["start"] + aligned["end"]) / 2
is_home = (edges[homes] <= middles) & (middles <= edges[homes + 1])
moments = np.arange(0, edges[-1], 0.05)
missing = moments[is_missing[np.searchsorted(edges, moments, "right") - 1], None]
is_marked = ((doubts["start"] <= missing) & (missing < doubts["end"])).any(axis=1)
print(f"{edges[-1] / 60:.0f} minutes, {len(words):,} words")
print(f"true words within their own sentence: {is_home[~is_changed].mean():.1%}")
print(f"true words doubted: {aligned['doubtful'][~is_changed].mean():.1%}")
print(f"changed words doubted: {aligned['doubtful'][is_changed].mean():.1%}")
print(f"time of the missing sentences that is marked: {is_marked.mean():.1%}")
print(f"times real time, on one core: {edges[-1] / spent:.0f}")
