"""What adds anything to an encoder's system, on AN4 training speakers that are held out.

usage: ablation.py TRAIN_ARCHIVE LEXICON [NOISE_FOLDER]

Training hears synthetic noises and simulated rooms only, so all the test noise is new to it.
"""

import sys
from dataclasses import replace

import asrkit
from asrkit.frontend.denoising import ATTENUATION, denoise

archive, lexicon, *noises = sys.argv[1:]
train, dev = (asrkit.Subset(split=(80, 20), part=part)(archive) for part in ("train", "test"))
copies = asrkit.Augment(room="simulated", channel_effect="any", copies=3, snr="-3:15")(train)
conditions = asrkit.AddNoise(("clean", "0:15"), noises or "pink")(dev)
lm, spectrum = asrkit.train_lm(train), asrkit.Spectrum(16000)
mask = asrkit.train_mask(train, steps=400).content


@asrkit.stage(writes="audio")
def denoised(audio):
    return denoise(audio, mask(asrkit.log_mel(audio, spectrum)), spectrum, attenuation=ATTENUATION)


def trained(front):
    """A model of a front end's features, and those of the development speech."""
    return asrkit.train_hmm(front(copies), lexicon=lexicon, skip_bad=True), front(conditions)


def decoded(model, features, **settings):
    return asrkit.Decode(model, lm=lm, **settings)(features)


model, features = trained(asrkit.EncoderFeatures())
gaussians = replace(model.content, network=None)
systems = {
    "layers 2 and 4": decoded(model, features),
    # Alone, the Gaussians' scores are larger, so the language model gets a weight to match.
    "no network": decoded(replace(model, content=gaussians), features, lm_weight=32),
    "fMLLR by speaker": decoded(model, features, adapt=2),
    "learned mask in front": decoded(*trained(denoised | asrkit.EncoderFeatures())),
    "layer 4": decoded(*trained(asrkit.EncoderFeatures(layer=4))),
    "layers 2, 4 and 6": decoded(*trained(asrkit.EncoderFeatures(layer=(2, 4, 6)))),
}
print(asrkit.score(list(systems.values()), name=list(systems)))
