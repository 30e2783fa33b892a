"""A whole installation on one machine, for the tour, the tests and the benchmark."""
