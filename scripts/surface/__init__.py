"""What the project promises, read from its source: `make surface` writes it down."""
