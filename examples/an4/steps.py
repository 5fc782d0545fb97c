"""Print what each step on the way to the best system adds, beside Kaldi's figures."""

import json
import sys
from pathlib import Path

from plain_tables import print_table

STEPS = {
    "baseline": "clean-trained, word loop",
    "paper": "baseline + covariance reconstruction",
    "trigram": "baseline + trigram of the training text",
    "adapted": "trigram + speaker adaptation",
    "vts": "adapted + VTS (no noise recordings)",
    "invented": "adapted + learned mask (no noise recordings)",
    "learned": "adapted + learned mask",
    "offline": "learned + noisy training, triphones, network",
    "offline-word-loop": "offline without the trigram",
    "offline-unadapted": "offline without adaptation",
    "best": "`asrkit train`, on a pretrained encoder",
}
PLACES = ["in rooms", "in rooms, with noise at 10 dB", "by GSM telephone"]
# Kaldi 5.5's stock AN4 recipe, which has a flat language model, in the 30 conditions.
KALDI = [
    ["Kaldi", "monophones", 12.0, "", 52.3, ""],
    ["Kaldi", "speaker-adapted triphones", 5.95, "", 40.1, ""],
    ["Kaldi", "the same, trained on noisy speech too", 8.2, "", 26.6, ""],
]


def cells(result: dict) -> list:
    return [result["wer"], "{:.1f} to {:.1f}".format(*result["interval"])]


def systems(path: str) -> list:
    scored = json.loads(Path(path).read_text("utf-8"))
    return scored if isinstance(scored, list) else [scored]


results, *places = map(systems, sys.argv[1:])
rows = [
    [x["system"], STEPS.get(x["system"], ""), *cells(x["conditions"][0]), *cells(x["noisy"])]
    for x in results
]
count = len(results[0]["conditions"]) - 1
header = ["system", "is", "clean", "95 % interval", f"mean of {count}", "95 % interval"]
print_table("Word error rate, %", header, rows + KALDI * (count == 30))

rows = [
    [x["system"], place, *cells(x["noisy"] or x["conditions"][0])]
    for place, scored in zip(PLACES, places, strict=True)
    for x in scored
]
print_table("Word error rate elsewhere, %", ["system", "heard", "errors", "95 % interval"], rows)
