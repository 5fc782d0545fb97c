"""List a folder of GRID clips for `asrkit import`, with the sentences that their names spell."""

import sys
from pathlib import Path

DIGITS = "zero one two three four five six seven eight nine"
SLOTS = [
    *({word[0]: word for word in x.split()} for x in ("bin lay place set", "blue green red white")),
    {word[0]: word for word in ("at", "by", "in", "with")},
    {letter: letter for letter in "abcdefghijklmnopqrstuvxyz"},
    dict(zip("z123456789", DIGITS.split(), strict=True)),
    {word[0]: word for word in ("again", "now", "please", "soon")},
]

folder, listed = map(Path, sys.argv[1:])
clips = sorted(x.resolve() for x in folder.iterdir() if x.suffix in (".mpg", ".mp4"))
try:
    texts = [" ".join(slot[x] for slot, x in zip(SLOTS, clip.stem, strict=True)) for clip in clips]
except KeyError, ValueError:
    sys.exit(f"{folder} has a clip whose name spells no sentence. Name them as GRID does: bbaf2n.")
listed.mkdir(parents=True, exist_ok=True)
for name, values in (("wav.scp", clips), ("text", texts)):
    lines = (f"{clip.stem} {value}\n" for clip, value in zip(clips, values, strict=True))
    (listed / name).write_text("".join(lines))
