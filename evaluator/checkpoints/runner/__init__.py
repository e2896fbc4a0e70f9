"""The program inside the sandbox. It runs on Python 3.8, needs only NumPy, and imports nothing of avboard.

It shares a process with the bundle's code, so the other side trusts none of its replies.
"""
