"""From pictures to features: finding and following the mouth, and describing the lips."""

FRAME_RATE = 100.0  # of lip features, per second
