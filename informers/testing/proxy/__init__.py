"""A proxy that records requests to the API server and breaks them on demand."""
