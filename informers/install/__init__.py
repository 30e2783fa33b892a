"""What follows from the declarations alone: RBAC, manifests, CRDs and the start-up check."""
