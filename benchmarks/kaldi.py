"""Kaldi's monophone recipe, as shell scripts over its binaries.

The settings are those of `steps/train_mono.sh`, with no dither, and a flat loop of the words.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from harness import CORES, Bench, Cost, quoted

_PASSES, _GROWING_PASSES, _GAUSSIANS = 40, 30, 1000
_REALIGNING = {*range(1, 11), 12, 14, 16, 18, 20, 23, 26, 29, 32, 35, 38}
SILENCE = 1
PLACES = 4  # a phone has a number for each: inside a word, first, last and alone
_SPEECH_ARCS = [[0, 1], [1, 2], [2, 3]]
_SILENCE_ARCS = [[0, 1, 2, 3], [1, 2, 3, 4], [1, 2, 3, 4], [1, 2, 3, 4], [4, 5]]
FEATURES = "ark:feats.JOB"

Spelling = tuple[int, list[int]]  # a word's number, and its phones'


def _table(path: Path) -> dict[str, str]:
    rows = (line.partition(" ") for line in path.read_text().splitlines())
    return {key: value for key, _, value in sorted(rows)}


class Kaldi:
    """Works on one data directory in a folder of its own. Each timed step needs those above it."""

    def __init__(self, prefix: Path, lexicon: Path, data: Path, work: Path) -> None:
        work.mkdir(parents=True, exist_ok=True)
        self._bench, self._prefix, self._lexicon = Bench("", work), prefix, lexicon
        self._texts, speakers = _table(data / "text"), _table(data / "utt2spk")
        self._jobs = min(CORES, len(speakers))
        self._words: dict[str, int] = {}
        utterances = defaultdict(list)
        for utterance, speaker in speakers.items():
            utterances[speaker].append(utterance)
        self._write("utt2spk", map(" ".join, speakers.items()))
        self._write("spk2utt", (" ".join([name, *utterances[name]]) for name in sorted(utterances)))
        self._share("wav", _table(data / "wav.scp"))

    def features(self) -> Cost:
        """MFCC, each speaker's mean removed, and deltas."""
        return self._run(
            "rm -f raw.* feats.*",
            self._split(
                "compute-mfcc-feats --dither=0 --use-energy=false scp:wav.JOB "
                "ark,scp:raw.JOB,index.JOB"
            ),
            "sort index.* > index",
            "compute-cmvn-stats --spk2utt=ark:spk2utt scp:index ark:means",
            self._split(
                "apply-cmvn --utt2spk=ark:utt2spk ark:means ark:raw.JOB ark:- | "
                f"add-deltas ark:- {FEATURES}"
            ),
        )

    def train(self) -> Cost:
        """Monophones from a flat start. The decoding graph is made afterwards, untimed."""
        vocabulary = sorted({word for text in self._texts.values() for word in text.split()})
        self._words = {word: number for number, word in enumerate(vocabulary, 1)}
        spellings, phones = self._spellings()
        last = SILENCE + PLACES * phones
        firsts = range(SILENCE + 1, last, PLACES)
        self._write("sets", [SILENCE, *(quoted(*range(x, x + PLACES)) for x in firsts)])
        speech = _topology(range(SILENCE + 1, last + 1), _SPEECH_ARCS)
        silence = _topology([SILENCE], _SILENCE_ARCS)
        self._write("topo", ["<Topology>", silence, speech, "</Topology>"])
        self._write("L.txt", word_loop(spellings, 0))
        self._share("said", self._numbered(self._words))
        steps = [
            "fstcompile L.txt | fstarcsort --sort_type=olabel > L.fst",
            "gmm-init-mono --shared-phones=sets --train-feats=ark:feats.0 topo 39 model tree",
            self._split("compile-train-graphs tree model L.fst ark:said.JOB ark:graphs.JOB"),
            self._split(f"align-equal-compiled ark:graphs.JOB {FEATURES} ark:ali.JOB"),
        ]
        states = len(_SILENCE_ARCS) + len(_SPEECH_ARCS) * phones
        for number in range(_PASSES):
            share = min(max(number - 1, 0) / _GROWING_PASSES, 1)
            if number in _REALIGNING:
                steps.append(self._split(aligning("model", 6 if number == 1 else 10)))
            steps += [
                self._split(f"gmm-acc-stats-ali model {FEATURES} ark:ali.JOB sums.JOB"),
                f"gmm-est --mix-up={states + round(share * (_GAUSSIANS - states))} --power=0.25 "
                f"--min-gaussian-occupancy={10 if number else 3} "
                "model 'gmm-sum-accs - sums.* |' model",
            ]
        cost = self._run(*steps)
        self._write("LG.txt", word_loop(self._marked(), math.log(len(self._words) + 1)))
        self._make_graph("fstcompile LG.txt", "--context-size=1 --central-position=0")
        return cost

    def decode(self, trained: Kaldi) -> Cost:
        """Recognise with the model that `trained` has made."""
        files = quoted(trained._bench.work / "model", trained._bench.work / "HCLG.fst")
        decoder = f"gmm-decode-faster --beam=20 --acoustic-scale={1 / 9}"
        return self._run(self._split(f"{decoder} {files} {FEATURES} ark,t:heard.JOB"))

    def score(self, trained: Kaldi) -> Cost:
        """Its output starts with %WER and the rate."""
        self._write("wanted", map(" ".join, self._numbered(trained._words).items()))
        return self._run("cat heard.* | compute-wer --text --mode=all ark:wanted ark:-")

    def align(self, trained: Kaldi) -> Cost:
        """Align the transcripts, leaving out any with a word that training did not have."""
        numbered = self._numbered(trained._words).items()
        self._share("said", {key: text for key, text in numbered if "0" not in text.split()})
        tree, model, words = (quoted(trained._bench.work / x) for x in ("tree", "model", "L.fst"))
        graphs = f"compile-train-graphs {tree} {model} {words} ark:said.JOB ark:graphs.JOB"
        return self._run(self._split(f"{graphs} && {aligning(model, 10)}"))

    def _spellings(self) -> tuple[list[Spelling], int]:
        """Those of the training words, and how many phones they use."""
        lines = filter(None, map(str.split, self._lexicon.read_text().splitlines()))
        variants = {(re.sub(r"\(\d+\)$", "", word), tuple(phones)) for word, *phones in lines}
        used = sorted(variant for variant in variants if variant[0] in self._words)
        names = sorted({phone for _, phones in used for phone in phones})
        spellings = []
        for word, phones in used:
            numbers = [SILENCE + 1 + PLACES * names.index(phone) for phone in phones]
            numbers[0] += 1
            numbers[-1] += 2
            spellings.append((self._words[word], numbers))
        return spellings, len(names)

    def _marked(self) -> list[Spelling]:
        """The spellings, each with a mark that tells homophones apart. One more is for back-off."""
        spellings, phones = self._spellings()
        backoff = SILENCE + PLACES * phones + 1
        alike: Counter[tuple[int, ...]] = Counter()
        marked = []
        for word, numbers in spellings:
            alike[tuple(numbers)] += 1
            marked.append((word, [*numbers, backoff + alike[tuple(numbers)]]))
        self._write("marks", range(backoff, backoff + 1 + max(alike.values())))
        return marked

    def _make_graph(self, words: str, context: str) -> None:
        """As `utils/mkgraph.sh` does. The command `words` gives the lexicon with the grammar."""
        self._run(
            f"{words} | fstdeterminizestar --use-log=true | fstminimizeencoded | "
            f"fstpushspecial | fstcomposecontext {context} "
            "--read-disambig-syms=marks contexts | fstarcsort > CLG.fst",
            "make-h-transducer --disambig-syms-out=state-marks contexts tree model > H.fst",
            "fsttablecompose H.fst CLG.fst | fstdeterminizestar --use-log=true | "
            "fstrmsymbols state-marks | fstrmepslocal | fstminimizeencoded | "
            "add-self-loops --self-loop-scale=0.1 model > HCLG.fst",
        )

    def _numbered(self, words: dict[str, int]) -> dict[str, str]:
        """The transcripts in words' numbers, with 0 for an unknown word."""
        texts = self._texts.items()
        return {key: quoted(*(words.get(word, 0) for word in text.split())) for key, text in texts}

    def _split(self, command: str) -> str:
        """A command for every job at once, with its number for JOB."""
        *others, own = (command.replace("JOB", str(job)) for job in range(self._jobs))
        started = [f"({other}) & job{i}=$!" for i, other in enumerate(others)]
        return "\n".join([*started, f"({own})", *(f"wait $job{i}" for i in range(len(others)))])

    def _run(self, *steps: str) -> Cost:
        settings = f"PATH={quoted(self._prefix / 'bin')}:$PATH LC_ALL=C OPENBLAS_NUM_THREADS=1"
        self._write("step.sh", [f"export {settings} OMP_NUM_THREADS=1", *steps])
        return self._bench.shell(f"bash -eo pipefail step.sh 2> {quoted(self._bench.work)}/log")

    def _share(self, name: str, table: dict[str, str]) -> None:
        lines = list(map(" ".join, table.items()))
        for job in range(self._jobs):
            self._write(f"{name}.{job}", lines[job :: self._jobs])

    def _write(self, name: str, lines: Iterable[object]) -> None:
        (self._bench.work / name).write_text("\n".join(map(str, lines)) + "\n")


def aligning(model: str, beam: int) -> str:
    return (
        f"gmm-align-compiled --beam={beam} --retry-beam=40 --acoustic-scale=0.1 "
        f"--self-loop-scale=0.1 {model} ark:graphs.JOB {FEATURES} ark:ali.JOB"
    )


def _topology(phones: Iterable[int], arcs: list[list[int]]) -> str:
    states = []
    for state, targets in enumerate(arcs):
        chances = [0.75, 0.25] if len(targets) == 2 else [0.25] * 4
        moves = " ".join(map("<Transition> {} {}".format, targets, chances, strict=True))
        states.append(f"<State> {state} <PdfClass> {state} {moves} </State>")
    return (
        f"<TopologyEntry> <ForPhones> {quoted(*phones)} </ForPhones> {' '.join(states)} "
        f"<State> {len(arcs)} </State> </TopologyEntry>"
    )


def word_loop(spellings: list[Spelling], cost: float) -> list[str]:
    """A transducer from phones to any words, as text. From state 0 to 1 there may be a pause."""
    arcs = [f"0 1 0 0 {math.log(2)}", f"0 1 {SILENCE} 0 {math.log(2)}"]
    for word, phones in spellings:
        source, output = 1, f"{word} {cost}"
        for left, phone in reversed(list(enumerate(reversed(phones)))):
            target = len(arcs) if left else 0  # the count of arcs is a number not yet taken
            arcs.append(f"{source} {target} {phone} {output}")
            source, output = target, "0"
    return [*arcs, "1"]
