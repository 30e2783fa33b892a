"""What a running manager can tell about itself: why a key ran, and why it is stuck."""
