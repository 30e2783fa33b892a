"""A whole WebApp operator on a real control plane: ours, in Go, and as a bare loop."""
