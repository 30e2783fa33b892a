"""A local copy of the server's objects, kept current, and shared by those who read it."""
