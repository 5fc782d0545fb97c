"""What the stages that search share: their settings, and the model's checks."""

from dataclasses import KW_ONLY
from pathlib import Path
from typing import Any

from asrkit.acoustic.model import Model
from asrkit.archive.container import Provenance
from asrkit.archive.frontend import FrontEnd, check_front_end
from asrkit.archive.ngrams import Ngrams
from asrkit.archive.schema import Stream
from asrkit.archive.trained import Part, Trained, load_trained
from asrkit.errors import AsrkitError, some_of
from asrkit.language.arpa import ngram_network
from asrkit.language.grammar import read_grammar
from asrkit.language.word_graph import WordGraph
from asrkit.messages import counted, warn
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.operation import Operation
from asrkit.pipeline.settings import REQUIRED, encoding_setting, mismatch_setting, setting
from asrkit.search.recognition import BEAM, PRUNED_NODES, Decoder


def model_setting() -> Any:
    """The acoustic model."""
    return setting(REQUIRED, "A model from `train-hmm`.")


def reject_setting() -> Any:
    """Whether sound that matches no command gives no words."""
    return setting(True, "Give no words for sound that matches no command, if the model can tell.")


class LanguageSettings(Operation):
    """What may be said."""

    _: KW_ONLY
    grammar: Part[WordGraph] | None = setting(
        None, "A JSGF grammar, or a list of phrases, one a line."
    )
    lm: Ngrams | Path | str | None = setting(None, "An ARPA n-gram model, in place of a grammar.")
    encoding: str = encoding_setting()
    allow_mismatch: bool = mismatch_setting()

    def check(self) -> None:
        if self.grammar and self.lm:
            raise AsrkitError(
                "only one can say what may be said. Give --grammar or --lm, not both."
            )

    def language(self, model: Model) -> Trained[WordGraph] | None:
        """The grammar or the n-grams, with what they have seen; None for the model's own loop."""
        if isinstance(self.grammar, Trained):
            return load_trained(self.grammar, "graph")
        if self.grammar:
            graph = read_grammar(Path(self.grammar), self.encoding)
            return Trained(graph, FrontEnd(), Provenance(), "graph", str(self.grammar))
        if not self.lm:
            return None
        lm = self.lm if isinstance(self.lm, Ngrams) else Ngrams.load(self.lm, self.encoding)
        ngrams = lm.content
        graph = ngram_network(ngrams, model.lexicon)
        if not graph.words:
            raise AsrkitError(
                f"no word of {lm.name} is in the model's lexicon. Give one that suits it; for "
                "Chinese or Japanese, see `train-lm --characters`."
            )
        if unknown := [word for word in ngrams.words if word not in model.lexicon]:
            listed = f"{counted(len(unknown), 'word')} of {lm.name}"
            warn(f"left out {listed} that the model's lexicon lacks: {some_of(unknown)}")
        return Trained(graph, FrontEnd(), lm.provenance, "graph", lm.name)


class DecodingSettings(LanguageSettings):
    """The other settings that decide what `decode` answers."""

    _: KW_ONLY
    phones: bool = setting(False, "Recognise phones, with the model's bigram.")
    word_penalty: float | None = setting(
        None, "The cost of each word, or phone, in nats.", between=(-1e6, 1e6), shown="the model's"
    )
    lm_weight: float | None = setting(
        None,
        "The weight of the grammar's or n-grams' log probabilities.",
        between=(0, 1e6),
        shown="the model's",
    )
    transition_weight: float | None = setting(
        None,
        "The weight of the states' log transition probabilities.",
        between=(0, 1e3),
        shown="the model's",
    )
    beam: float = setting(
        BEAM,
        f"Drop paths this many nats behind the best, in graphs over {PRUNED_NODES:,} states.",
        between=(1, 1e9),
    )
    adapt: int | None = setting(
        None,
        "Rounds of unsupervised fMLLR for each speaker and condition.",
        between=(0, 10),
        shown="2 for a model trained with --sat, else 0",
    )
    reject: bool = reject_setting()

    def check(self) -> None:
        if self.phones and (self.grammar or self.lm):
            raise AsrkitError("--phones uses the model's own bigram. Leave out --grammar and --lm.")
        super().check()


def features_for(upstream: Flow, trained: Trained[Model], *, allow_mismatch: bool) -> Stream:
    """The input's features, once it is sure that the model was trained on their like."""
    stream = upstream.stream("features")
    check_front_end(
        stream.front_end,
        upstream.name,
        trained.front_end,
        trained.name,
        allow_mismatch=allow_mismatch,
    )
    return stream


def make_decoder(trained: Trained[Model], graph: WordGraph | None, **settings: Any) -> Decoder:
    """A decoder whose complaints name the model's file."""
    try:
        return Decoder(trained.content, graph, **settings)
    except AsrkitError as error:
        raise AsrkitError(f"{trained.name}: {error}") from error
