"""How far confidences are from being probabilities."""

import numpy as np

BINS = 10


def calibration_error(answers):
    """The expected calibration error of (confidence, whether it is right) pairs, in equal bins."""
    confidences, right = np.array(answers, float).T
    bins = np.minimum(confidences * BINS, BINS - 1).astype(int)
    return np.abs(np.bincount(bins, confidences - right)).sum() / len(bins)
