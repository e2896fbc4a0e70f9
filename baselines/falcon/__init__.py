"""Falcon, a causal extractor of the speaker whose lips it is shown (Sang et al., arXiv:2610.32749)."""
