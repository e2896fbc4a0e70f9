"""Turns an organizer's files into test sets."""
