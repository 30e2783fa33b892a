"""Take the declarations, then start and stop the components that run them."""
