"""Trains SyncNet, whose network is the evaluator's."""
