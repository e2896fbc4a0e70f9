"""Readers of the layouts that datasets come in. Each fills a `Draft`, which becomes a test set."""
