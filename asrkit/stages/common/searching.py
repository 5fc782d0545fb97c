"""What the stages that search share: their settings, and the model's checks."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from asrkit.acoustic.model import Model
from asrkit.acoustic.projection import REPEATS
from asrkit.archive.container import Provenance
from asrkit.archive.frontend import FrontEnd, check_front_end
from asrkit.archive.models import load_model
from asrkit.archive.ngrams import Ngrams
from asrkit.archive.schema import Stream
from asrkit.archive.trained import Part, Trained, load_trained
from asrkit.errors import AsrkitError, some_of
from asrkit.language.arpa import ngram_graph
from asrkit.language.grammar import phrase_graph, read_grammar
from asrkit.language.jsgf_imports import imported_files
from asrkit.language.lexicon import Lexicon
from asrkit.language.word_graph import WordGraph
from asrkit.messages import counted, warn
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.operation import Operation
from asrkit.pipeline.settings import REQUIRED, encoding_setting, mismatch_setting, setting
from asrkit.search.recognition import BEAM, PRUNED_NODES, Decoder
from asrkit.stages.common.new_words import able_to_say, guesses_well, lexicon_of, lexicon_setting


def model_setting() -> Any:
    """The acoustic model."""
    return setting(
        REQUIRED,
        "An acoustic model from `train-hmm`, with features as input. For audio, use --system.",
    )


def reject_setting() -> Any:
    """Whether sound that matches no command gives no words."""
    return setting(
        True,
        "Output no words for sound that matches no command. Needs a model with a rejection "
        "threshold.",
    )


def strictness_setting(default: float | None = 0.0) -> Any:
    """How misses are traded for false alarms."""
    return setting(
        default,
        "Add this to the rejection threshold: 1 gives fewer false alarms, and -1 fewer misses.",
        between=(-1000, 1000),
        shown="0" if default is not None else "the system's",
    )


class LanguageSettings(Operation):
    """What may be said."""

    _: KW_ONLY
    grammar: Part[WordGraph] | list[str] | None = setting(
        None, "A JSGF grammar, or a list with one phrase on each line."
    )
    lm: Ngrams | Path | str | None = setting(
        None, "An ARPA n-gram language model, instead of a grammar."
    )
    lexicon: Lexicon | Path | str | None = lexicon_setting()
    encoding: str = encoding_setting()
    allow_mismatch: bool = mismatch_setting()

    def check(self) -> None:
        if self.grammar and self.lm:
            raise AsrkitError("--grammar and --lm both restrict the sentences. Give one, not both.")

    def files(self) -> Iterator[Path]:
        yield from super().files()
        if isinstance(self.grammar, Path) and self.grammar.is_file():  # a pipe can be read once
            yield from imported_files(self.grammar, self.encoding)

    def language(self, trained: Trained[Model]) -> tuple[Trained[Model], Trained[WordGraph] | None]:
        """The model with any new words; and the grammar or n-grams, or None for its own loop."""
        own = lexicon_of(self.lexicon, self.encoding)
        if self.lm:
            return _with_ngrams(trained, Ngrams.load(self.lm, self.encoding), own)
        graph = self.grammar
        if isinstance(graph, Path | str):
            graph = word_graph_part(read_grammar(Path(graph), self.encoding), str(graph))
        elif isinstance(graph, list):
            graph = word_graph_part(phrase_graph(graph), "the list of phrases")
        elif graph is not None:
            graph = load_trained(graph, "graph")
        return able_to_say(trained, graph.content.words if graph else (), own, required=True), graph


class ModelSettings(LanguageSettings):
    """What may be said, and the model that is searched. Both are read once."""

    model: Part[Model] = model_setting()

    @cached_property
    def _loaded(self) -> tuple[Trained[Model], Trained[WordGraph] | None]:
        return self.language(load_model(self.model))

    @property
    def trained(self) -> Trained[Model]:
        """The model, with any new words."""
        return self._loaded[0]

    @property
    def word_graph(self) -> Trained[WordGraph] | None:
        """The grammar or n-grams, if there are any."""
        return self._loaded[1]


def word_graph_part(graph: WordGraph, name: str) -> Trained[WordGraph]:
    """A grammar as a system holds it."""
    return Trained(graph, FrontEnd(), Provenance(), "graph", name)


def _with_ngrams(
    trained: Trained[Model], lm: Ngrams, own: Lexicon | None
) -> tuple[Trained[Model], Trained[WordGraph]]:
    words = lm.content.words
    # Many poor guesses would do more harm than the lack of those words.
    trained = able_to_say(
        trained, words if guesses_well(trained.content) else (), own, required=False
    )
    lexicon = trained.content.lexicon
    graph = ngram_graph(lm.content, lexicon)
    if not graph.words:
        raise AsrkitError(
            f"no word of {lm.name} is in the model's lexicon. Give one that suits it; for "
            "Chinese or Japanese, see `train-lm --characters`."
        )
    if unknown := [word for word in words if word not in lexicon]:
        listed = f"{counted(len(unknown), 'word')} of {lm.name}"
        warn(f"left out {listed} that the model's lexicon lacks: {some_of(unknown)}")
    return trained, Trained(graph, FrontEnd(), lm.provenance, "graph", lm.name)


class SearchSettings(LanguageSettings):
    """How sentences are scored and searched for."""

    _: KW_ONLY
    word_penalty: float | None = setting(
        None,
        "The insertion penalty for each word or phone, in nats.",
        between=(-1e6, 1e6),
        shown="the model's",
    )
    lm_weight: float | None = setting(
        None,
        "The weight of the grammar's or language model's log probabilities.",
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
        "Prune paths that fall this many nats behind the best. Only graphs of over "
        f"{PRUNED_NODES:,} states are pruned.",
        between=(1, 1e9),
    )
    adapt: int | None = setting(
        None,
        "Rounds of unsupervised fMLLR for each speaker and condition.",
        between=(0, 10),
        shown="2 for a model trained with --sat, else 0",
    )

    def search_settings(self) -> dict[str, Any]:
        """Those that a `Decoder` takes."""
        weights = {"lm_weight": self.lm_weight, "transition_weight": self.transition_weight}
        return {"penalty": self.word_penalty, "beam": self.beam, **weights}


class DecodingSettings(SearchSettings):
    """The other settings that decide what `decode` answers."""

    _: KW_ONLY
    phones: bool = setting(False, "Recognise phones, with the model's bigram.")
    reject: bool = reject_setting()
    strictness: float = strictness_setting()

    def check(self) -> None:
        if self.phones and (self.grammar or self.lm):
            raise AsrkitError("--phones uses the model's own bigram. Leave out --grammar and --lm.")
        super().check()


def features_for(upstream: Flow, trained: Trained[Model], *, allow_mismatch: bool) -> Stream:
    """The input's features at the model's own frame rate, if it was trained on their like."""
    stream, projection = upstream.stream("features"), trained.content.projection
    given = stream.front_end
    if projection and given.analysis.get("model") == projection.fingerprint:
        given = replace(given, analysis={x: y for x, y in given.analysis.items() if x != "model"})
    check_front_end(
        given, upstream.name, trained.front_end, trained.name, allow_mismatch=allow_mismatch
    )
    return replace(stream, front_end=given, rate=stream.rate * REPEATS) if projection else stream


def make_decoder(trained: Trained[Model], graph: WordGraph | None, **settings: Any) -> Decoder:
    """A decoder whose complaints name the model's file."""
    if graph is None and not (trained.content.vocabulary or settings.get("phones")):
        raise AsrkitError(
            f"{trained.name} needs a grammar or a language model. Give --grammar a file with one "
            "phrase on each line, or give --lm. For open dictation, use Whisper."
        )
    try:
        return Decoder(trained.content, graph, **settings)
    except AsrkitError as error:
        raise AsrkitError(f"{trained.name}: {error}") from error
