"""The data plane: one nginx, kept in step with the control plane."""
