"""The root of our exceptions, and those that several layers raise."""


class InformersError(Exception):
    """An expected failure. Its message names the cause and never holds a credential."""


class ConfigError(InformersError):
    """A kubeconfig, credential or input file cannot be used. Retrying will not help."""


class UsageError(InformersError):
    """The program uses this library in a way that cannot work. The message says what to change."""
