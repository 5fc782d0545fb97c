"""From pictures to features: finding and following the mouth, and describing the lips."""

FRAME_RATE = 100.0  # of lip features, per second

# What `spoiling.spoil` can do. The names are here so that listing them loads no kernels.
SPOILING_NAMES = (
    *("sway", "tilt", "rock", "zoom", "mirror", "side-light", "blur", "compression"),
    *("still-bystander", "talking-bystander", "large-still-bystander", "large-talking-bystander"),
)
