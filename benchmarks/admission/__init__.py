"""Admission latency and CPU per review, beside controller-runtime."""
