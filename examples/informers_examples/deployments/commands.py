"""`informers-examples deployments`."""

import click


@click.group()
def deployments() -> None:
    """Run and operate DeploymentConfigs."""
