"""From utterances and settings to a trained part."""
