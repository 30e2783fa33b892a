"""Pure functions from a Gateway and the objects around it to its configuration and statuses."""
