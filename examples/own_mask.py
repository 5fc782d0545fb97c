"""A mask of your own: asrkit mask --function examples/own_mask.py:smoothed_snr."""

import numpy as np
from scipy.ndimage import uniform_filter


def smoothed_snr(logmel, noise):
    """Keep the cells whose neighbourhood lies 3 dB over the noise. Arrays are (frames, bands)."""
    ratio = uniform_filter(np.exp(logmel - noise), size=(3, 3), mode="nearest")
    return ratio > 2
