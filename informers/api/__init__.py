"""The stable built-in types of Kubernetes 1.34, one module per group and version."""
