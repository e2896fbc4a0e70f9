"""LRS2-ID: tells speakers apart by their faces, and makes sets of speakers that training never sees."""
