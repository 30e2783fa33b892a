"""Build the Containerfiles and run the images, with no container engine: `make images`."""
