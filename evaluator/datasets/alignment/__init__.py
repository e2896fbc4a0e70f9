"""Finds labelled utterances in long recordings, keeps their review, and cuts them out."""
