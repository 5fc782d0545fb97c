"""Video files for the tests, made from scikit-image's photograph of an astronaut (NASA)."""

from fractions import Fraction

import av
import numpy as np
from scipy import ndimage
from skimage import color, data, transform

MOUTH = (146, 223)  # its row and column in `talking_face`


def talking_face(frames=50, sway=0.0):
    """Grey frames whose mouth darkens once a second, and the strength of that in each."""
    still = color.rgb2gray(data.astronaut())[:288, :448] * 255
    rows, columns = np.indices(still.shape)
    spot = np.exp(-(((rows - MOUTH[0]) / 4) ** 2) - ((columns - MOUTH[1]) / 12) ** 2)
    opening = (1 - np.cos(2 * np.pi * np.arange(frames) / 25)) / 2
    pictures = [
        np.roll(still * (1 - 0.4 * amount * spot), round(sway * np.sin(t / 5)), axis=1)
        for t, amount in enumerate(opening)
    ]
    return np.array(pictures, np.uint8), opening


def speaking_face(seed, frames=50):
    """Grey frames whose jaw drops at the pace of syllables, and the sound's level at 100 Hz."""
    still = (color.rgb2gray(data.astronaut())[:240, 96:352] * 255).astype("f")
    rng = np.random.default_rng(seed)
    opening = ndimage.gaussian_filter1d(rng.normal(size=frames), 1.2)
    opening = (opening - opening.min()) / np.ptp(opening)
    rows, columns = np.indices(still.shape)
    below, across = rows - MOUTH[0], columns + 96 - MOUTH[1]
    jaw = np.clip(below / 3, 0, 1) * np.exp(-((below / 35) ** 4) - (across / 25) ** 4)
    opened = [
        ndimage.map_coordinates(still, [rows - drop * jaw, columns], order=1) for drop in (0, 2, 4)
    ]
    shares = np.maximum(1 - abs(2 * opening[:, None] - np.arange(3)), 0)
    level = 20 * np.interp(np.arange(4 * frames) / 4, np.arange(frames), opening) - 40
    return np.tensordot(shares, opened, 1).round().astype(np.uint8), level


def scaled(frames, factor):
    return np.array([transform.rescale(x, factor, preserve_range=True) for x in frames], np.uint8)


def write_clip(path, frames, audio=None, *, times=None, rate=16000, codecs=("ffv1", "pcm_s16le")):
    times = np.arange(len(frames)) / 25 if times is None else times
    with av.open(str(path), "w") as file:
        picture = file.add_stream(codecs[0], 25, bit_rate=4_000_000)
        picture.codec_context.height, picture.codec_context.width = frames.shape[1:]
        picture.codec_context.pix_fmt = "gray" if codecs[0] == "ffv1" else "yuv420p"
        base = Fraction(1, 1000 if codecs[0] == "ffv1" else 25)
        picture.codec_context.time_base = base
        if audio is not None:
            sound = file.add_stream(codecs[1], rate, layout="stereo")
            frame = av.AudioFrame.from_ndarray(np.array([audio, audio], "f"), "fltp", "stereo")
            frame.rate, frame.pts = rate, 0
            file.mux(sound.encode(frame) + sound.encode())
        for time, pixels in zip(times, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "gray")
            frame.pts, frame.time_base = round(time / base), base
            file.mux(picture.encode(frame))
        file.mux(picture.encode())
