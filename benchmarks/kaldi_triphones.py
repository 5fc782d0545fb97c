"""Kaldi as a recogniser of single recordings: LDA and MLLT triphones, with an n-gram or commands.

The steps are those of `steps/train_lda_mllt.sh`. There is no speaker adaptation, since each
recording is taken alone.
"""

from pathlib import Path

from harness import Cost, quoted
from kaldi import FEATURES, SILENCE, Kaldi, aligning, word_loop

LM_WEIGHTS = range(10, 31, 4)
_PASSES, _GROWING_PASSES = 25, 18
_REALIGNING, _TRANSFORMING = {8, 16, 22}, {2, 4, 6, 12}
_SPLICED = "apply-cmvn --utt2spk=ark:utt2spk ark:means ark:raw.JOB ark:- | splice-feats ark:- ark:-"
_SPEECH = (
    f"ali-to-post ark:ali.JOB ark:- | weight-silence-post 0 {SILENCE} model ark:- ark:-"  # weights
)


def data_directory(folder: Path, files: list[Path], texts: list[str]) -> Path:
    """List recordings, each as its own speaker."""
    folder.mkdir(parents=True, exist_ok=True)
    keys = [f"{number:06}" for number in range(len(files))]
    for name, values in {"wav.scp": list(map(str, files)), "text": texts, "utt2spk": keys}.items():
        (folder / name).write_text("".join(map("{} {}\n".format, keys, values, strict=True)))
    return folder


class KaldiTriphones(Kaldi):
    """The same data directory and work folder, for a stronger model."""

    def train_triphones(self, leaves: int, gaussians: int, lm: Path | None) -> None:
        """From the audio to a decoding graph. With no `lm`, an utterance is one training word."""
        self.features()
        self.train()
        phones = [line.split() for line in (self._bench.work / "sets").read_text().splitlines()]
        self._write("roots", (f"shared split {' '.join(x)}" for x in phones))
        self._write("places", [SILENCE, *map(" ".join, zip(*phones[1:], strict=True))])
        steps = [
            self._split(f"{_SPEECH} | acc-lda --rand-prune=4 model 'ark:{_SPLICED} |' ark:- l.JOB"),
            "est-lda --dim=40 matrix l.*",
            self._projecting("matrix"),
            self._split(f"acc-tree-stats --ci-phones={SILENCE} model {FEATURES} ark:ali.JOB t.JOB"),
            "sum-tree-stats contexts t.*",
            "cluster-phones contexts sets questions && cat places >> questions",
            "compile-questions topo questions questions.bin",
            f"build-tree --max-leaves={leaves} contexts roots questions.bin topo tree",
            "mv model monophones && gmm-init-model tree contexts topo model",
            self._split(
                "convert-ali monophones model tree ark:ali.JOB ark:a.JOB; mv a.JOB ali.JOB"
            ),
            self._split("compile-train-graphs tree model L.fst ark:said.JOB ark:graphs.JOB"),
        ]
        for number in range(1, _PASSES):
            if number in _REALIGNING:
                steps.append(self._split(aligning("model", 10)))
            if number in _TRANSFORMING:
                steps += [
                    self._split(
                        f"{_SPEECH} | gmm-acc-mllt --rand-prune=4 model {FEATURES} ark:- m.JOB"
                    ),
                    "est-mllt turn m.* && gmm-transform-means turn model model",
                    "compose-transforms turn matrix matrix",
                    self._projecting("matrix"),
                ]
            size = leaves + round(min(number / _GROWING_PASSES, 1) * (gaussians - leaves))
            steps += [
                self._split(f"gmm-acc-stats-ali model {FEATURES} ark:ali.JOB sums.JOB"),
                f"gmm-est --mix-up={size} --power=0.25 model 'gmm-sum-accs - sums.* |' model",
            ]
        self._run(*steps)
        self._make_graph(self._with_grammar(lm), "--context-size=3 --central-position=1")

    def recognise(self, trained: KaldiTriphones, weight: int) -> tuple[list[str], Cost]:
        """Each recording's words at an LM weight, and what they took from the WAV files on."""
        model, graph, matrix = (
            quoted(trained._bench.work / name) for name in ("model", "HCLG.fst", "matrix")
        )
        cost = self._run(
            self._split(
                "compute-mfcc-feats --dither=0 --use-energy=false scp:wav.JOB ark:raw.JOB && "
                "compute-cmvn-stats ark:raw.JOB ark:means.JOB && "
                "apply-cmvn ark:means.JOB ark:raw.JOB ark:- | splice-feats ark:- ark:- | "
                f"transform-feats {matrix} ark:- ark:- | gmm-decode-faster --beam=20 "
                f"--acoustic-scale={1 / weight} {model} {graph} ark:- ark,t:heard.JOB"
            )
        )
        names = {str(number): word for word, number in trained._words.items()}
        heard = dict.fromkeys(self._texts, "")
        for path in self._bench.work.glob("heard.*"):
            for key, *numbers in map(str.split, path.read_text().splitlines()):
                heard[key] = " ".join(map(names.__getitem__, numbers))
        return list(heard.values()), cost

    def _projecting(self, matrix: str) -> str:
        return self._split(f"{_SPLICED} | transform-feats {matrix} ark:- {FEATURES}")

    def _with_grammar(self, lm: Path | None) -> str:
        """A command that gives the lexicon composed with what may be said."""
        symbols = ["<eps>", *self._words, "#0", "<s>", "</s>"]
        self._write("words", (f"{word} {number}" for number, word in enumerate(symbols)))
        arcs = word_loop(self._marked(), 0)
        backoff = (self._bench.work / "marks").read_text().split()[0]
        self._write("marked.txt", [*arcs, f"1 1 {backoff} {symbols.index('#0')}"])
        if lm:
            self._run(f"arpa2fst --disambig-symbol=#0 --read-symbol-table=words {quoted(lm)} G.fst")
        else:
            self._write("G.txt", [*(f"0 1 {x} {x}" for x in self._words.values()), 1])
            self._run("fstcompile G.txt G.fst")
        return "fstcompile marked.txt | fstarcsort --sort_type=olabel | fsttablecompose - G.fst"
