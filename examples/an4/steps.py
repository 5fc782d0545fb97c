"""Print what each step on the way to the best system adds."""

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
    "invented": "adapted + mask learned on synthetic noise only",
    "learned": "adapted + learned mask",
    "offline": "learned + noisy training, triphones, network",
    "offline-word-loop": "offline without the trigram",
    "offline-unadapted": "offline without adaptation",
    "best": "`asrkit train`, on a pretrained encoder",
}
PLACES = ["in rooms", "in rooms, with noise at 10 dB", "by GSM telephone"]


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
print_table("Word error rate, %", header, rows)

rows = [
    [x["system"], place, *cells(x["noisy"] or x["conditions"][0])]
    for place, scored in zip(PLACES, places, strict=True)
    for x in scored
]
print_table("Word error rate elsewhere, %", ["system", "heard", "errors", "95 % interval"], rows)
