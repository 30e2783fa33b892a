"""Decide which replica works on a key. Start at `ownership.py`."""
