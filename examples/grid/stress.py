"""Print the systems' scores in each stressed condition, and how fusion compares with its audio."""

import json
import sys
from pathlib import Path

from plain_tables import print_table

OWN_AUDIO = {"adaptive": "audio", "best": "best-audio"}

rows = []
for path in map(Path, sys.argv[1:]):
    results = {result["system"]: result["conditions"] for result in json.loads(path.read_text())}
    talker = path.stem.removeprefix("talkers-") if path.stem.startswith("talkers-") else "trained"
    for conditions in zip(*results.values(), strict=True):
        noise, snr, words = (conditions[0][name] for name in ("noise", "snr", "words"))
        name = (noise or "clean") + ("" if snr is None else f", {snr:g} dB")
        rows.append([talker, name, str(words), *(x["accuracy"] for x in conditions)])
header = ["talker", "condition", "words", *results]
print_table("Word accuracy under stress, %", header, rows)
for fused, audio in OWN_AUDIO.items():
    if {fused, audio} <= results.keys():
        gain = min(row[header.index(fused)] - row[header.index(audio)] for row in rows)
        print(f"In its worst condition, {fused} is {gain:+.1f} points from its own audio.")
