"""Graphs of states, and the search through them: decoding and alignment."""
