"""`make conformance`: the official suite, run against our gateway with no container runtime."""
