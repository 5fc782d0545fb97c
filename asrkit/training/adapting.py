"""How `train --from` improves a finished system with a few recordings."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from asrkit.acoustic.model import Model
from asrkit.archive.trained import Trained
from asrkit.corpus.noises import noise_files
from asrkit.corpus.rooms import room_files
from asrkit.errors import AsrkitError
from asrkit.estimation.adapting import adapt_to_frames
from asrkit.language.lexicon import Lexicon
from asrkit.messages import inform
from asrkit.pipeline.run import Run
from asrkit.pipeline.stage import Pipeline, through
from asrkit.stages.common.new_words import able_to_say
from asrkit.stages.common.transcripts import Transcripts
from asrkit.stages.featurize import EncoderFeatures
from asrkit.stages.fuse import Fuse
from asrkit.systems.loading import load_system, packed, split
from asrkit.training.frames import Joined
from asrkit.training.recipes import Material, encoded_copies


class Start(NamedTuple):
    """The parts of a system that can be adapted."""

    features: EncoderFeatures
    model: Trained[Model]
    lips: Trained[Model] | None


def starting_point(run: Run, system: Path | str) -> Start:
    """Open a system, which must be a model on an encoder's frames."""
    pipeline, provenance = load_system(system)
    run.protect_sources(provenance)
    front, last = split(packed(pipeline))
    match front.stages:
        case [EncoderFeatures() as features]:
            model = replace(last.trained, name=str(system))
            lips = replace(last.trained_video, name=str(system)) if isinstance(last, Fuse) else None
            return Start(replace(features, model=model), model, lips)
    raise AsrkitError(
        f"{system} does not work on an encoder's frames alone, so it cannot be adapted. Give "
        "--from english, or a system that `train` made without --features mfcc."
    )


class AdaptingRecipe:
    """A finished model, moved towards varied copies of recordings that it has aligned itself."""

    def __init__(
        self, run: Run, material: Material, start: Start, own: Lexicon | None, *, skip_bad: bool
    ) -> None:
        speech, features = material.speech, replace(start.features, skip_bad=skip_bad)
        self.front = Pipeline(replace(start.features, model=None))
        written = Transcripts(start.model.content.lexicon, "", "").first_uses(speech)
        trained = able_to_say(start.model, written, own, required=not skip_bad)
        model, lexicon = trained.content, trained.content.lexicon
        said = Transcripts(lexicon, trained.name, "").vocabulary(speech, skip_bad=True)
        vocabulary = list(dict.fromkeys(map(lexicon.headword, [*model.vocabulary, *said])))
        # What it had learned of rejection was for other speech, and is learned again.
        decoding = replace(model.decoding, rejection_threshold=None)
        model = replace(model, vocabulary=vocabulary, verifier=None, decoding=decoding)
        added = noise_files(material.noises) | room_files(material.rooms)
        provenance = speech.provenance.then("adapt", {}, start=trained.provenance)
        provenance = run.learned(provenance.with_noises(added), speech)
        self._start = Trained(model, features.front_end(speech.schema.streams["audio"]), provenance)
        inform("aligning the transcripts")
        clean = through(run, features, speech)
        self._kept, self._held = encoded_copies(
            run, material, features.trained.content, model, clean, skip_bad=skip_bad
        )

    def model(self, *, with_held_out: bool) -> Trained[Model]:
        """Adapt to all the speech, or without what is held out."""
        batches = Joined([self._kept, self._held] if with_held_out else [self._kept])
        if not batches:
            raise AsrkitError(
                "no recording could be aligned with its transcript. Check the transcripts."
            )
        return replace(self._start, content=adapt_to_frames(self._start.content, batches))
