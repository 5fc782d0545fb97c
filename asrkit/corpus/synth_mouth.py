"""The synthetic corpus's talking mouth, drawn from the same vocal-tract tracks as its sound."""

import numpy as np

from asrkit.arrays import Array

SHAPE = (24, 36)  # rows and columns
FRAME_RATE = 25


def draw_mouth(
    f1: Array, f2: Array, voicing: Array, hiss: Array, build: float, rng: np.random.Generator
) -> Array:
    """Grey frames, (frames, *SHAPE), from tracks of shape (frames,). `build` scales the mouth.

    The jaw opens with the first formant, the lips spread with the second, and hiss shows teeth.
    """
    opening = np.clip((f1 - 200) / 550, 0, 1) * np.minimum(voicing + 4 * hiss, 1)
    height, width, teeth = (
        (track + rng.normal(0, wobble, len(track)))[:, None, None]
        for track, wobble in ((0.6 + 5 * opening, 0.4), (7 + f2 / 350, 0.6), (4 * hiss, 0.1))
    )
    down, across = np.meshgrid(*(np.arange(n) - (n - 1) / 2 for n in SHAPE), indexing="ij")

    def inside(half_height: Array, half_width: Array) -> Array:
        radius = np.hypot(down / np.maximum(half_height, 0.3), across / half_width) / build
        return np.asarray(np.clip(4 * (1.1 - radius), 0, 1))

    frames = 170 - 50 * inside(height + 3, width + 2)
    frames += (160 * np.clip(teeth, 0, 1) - 85) * inside(height, width)
    return np.asarray(np.clip(frames + rng.normal(0, 3, frames.shape), 0, 255), np.uint8)
