"""Benchmarks of informers beside its peers. `make bench` runs them; see docs/performance.md."""
