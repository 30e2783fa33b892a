"""Admission and conversion webhooks, with their certificates and their registration."""
