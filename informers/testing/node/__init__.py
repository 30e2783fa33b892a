"""A node that schedules Pods and reports on them, and runs no containers."""
