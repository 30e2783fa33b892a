"""Ask OCI registries where a tag points. Only hosts on an allow list are ever contacted."""
