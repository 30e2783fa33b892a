"""The stable built-in types of Kubernetes 1.38, one module per group and version."""
