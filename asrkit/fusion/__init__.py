"""Combining the audio and the lips: rescoring, reliability, and ways to choose the weight."""
