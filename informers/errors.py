"""The root of our exceptions, and those that several layers raise."""


class InformersError(Exception):
    """An expected failure. Its message names the cause and never holds a credential."""


class ConfigError(InformersError):
    """A kubeconfig, credential or input file cannot be used. Retrying will not help."""


class StuckWork(InformersError):
    """A manager has stopped, but a reconcile, a task or one of their threads is still at work."""


class UsageError(InformersError):
    """The program uses this library in a way that cannot work. The message says what to change."""
