"""Run what was declared: start-up, leadership, health, and a graceful end."""
