"""What goes wrong with a local control plane."""

from importlib.util import find_spec

from informers.errors import InformersError


class ControlPlaneError(InformersError):
    """The control plane could not be installed or started, or refused a request of ours."""


class ExtraMissing(ControlPlaneError):
    """The `testing` extra is not installed."""


def require(module: str) -> None:
    """Raise an error that says how to install the `testing` extra, if `module` is missing."""
    if find_spec(module) is None:
        raise ExtraMissing(
            f"a local control plane needs {module}: install informers with its extra, as in "
            "pip install 'PATH[testing]', where PATH is your clone or wheel"
        )
