"""The release. The build reads it from here, as importlib.metadata costs every process memory."""

VERSION = "0.2.0"
