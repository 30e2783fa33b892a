"""A Gateway API controller that drives nginx."""
