"""How often guessed pronunciations are wrong. It needs the pocketsphinx package, for CMUdict.

python examples/english/guesses.py
"""

import zlib
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

import asrkit
from asrkit.evaluation.tables import render
from asrkit.language.guesser import Guesser
from asrkit.language.lexicon import Lexicon, read_lexicon

CMUDICT = "pocketsphinx/model/en-us/cmudict-en-us.dict"


def main() -> None:
    """Print a row for each guesser and set of words."""
    cmudict = read_lexicon(Path(str(distribution("pocketsphinx").locate_file(CMUDICT))))
    words = sorted({word for word, _ in cmudict.entries()}, key=lambda x: zlib.crc32(x.encode()))
    tested, rest = words[:2000], words[2000:]

    def learned(known: list[str]) -> Guesser:
        return Guesser.learn(Lexicon((word, x) for word in known for x in cmudict[word]))

    def rates(guesser: Guesser, words: list[str]) -> list[str]:
        """The best guess is compared with the closest of CMUdict's variants."""
        closest = []
        for word in words:
            guess = next(iter(guesser.guess(word)), ())
            closest.append(min((Levenshtein.distance(guess, x), len(x)) for x in cmudict[word]))
        errors, phones = np.transpose(closest)
        return [f"{100 * errors.sum() / phones.sum():.1f} %", f"{100 * np.mean(errors > 0):.1f} %"]

    shipped = asrkit.System("english", grammar=["yes"]).pipeline[-1].trained.content.guesser
    short = [word for word in words if len(word) <= 4][:1000]
    rows = [
        ["CMUdict without the test words", "2,000", *rates(learned(rest), tested)],
        ["100 words of CMUdict", "the same", *rates(learned(rest[:100]), tested)],
        ["all of CMUdict, as in `english`", "the same", *rates(shipped, tested)],
        ["the same", "1,000 of up to four letters", *rates(shipped, short)],
    ]
    print(render(["learned from", "test words", "wrong phones", "wrong words"], rows, 2))


if __name__ == "__main__":
    main()
