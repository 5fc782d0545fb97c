"""Finished systems: saved pipelines, and putting them to work on recordings."""
