"""Talking to the API server: credentials, HTTP, verbs and their errors."""
