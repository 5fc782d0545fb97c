"""Scoring hypotheses and showing the results."""
