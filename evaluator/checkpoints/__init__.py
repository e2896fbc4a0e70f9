"""Runs a submitted model, confined, to get the transcripts or audio that a protocol scores."""
