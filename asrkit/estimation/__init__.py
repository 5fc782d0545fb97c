"""Estimating hidden Markov models from frames and their transcripts."""
