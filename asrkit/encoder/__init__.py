"""A pretrained Whisper encoder as a feature extractor."""
