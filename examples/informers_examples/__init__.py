"""Controllers and tools built on the public API of `informers`."""
