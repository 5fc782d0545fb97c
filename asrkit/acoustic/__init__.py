"""Acoustic models: from features to a score for each state."""
