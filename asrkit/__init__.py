"""Speech recognition in noise."""

__version__ = "0.1.0"
