"""Keep the values of secret settings out of what a command logs and prints."""

import contextlib
import traceback
from collections.abc import Iterator

import click

from informers.cli.settings import STAND_IN
from informers.errors import InformersError
from informers.objects.secrets import SeenSecrets, secret_parts, secret_settings


def is_secret(parameter: click.Parameter) -> bool:
    return bool(getattr(parameter, "hide_input", False))


@contextlib.contextmanager
def hiding_secrets(ctx: click.Context) -> Iterator[None]:
    """Hide the values of the secret options of `ctx` in logs, statuses, Events and errors."""
    given = (ctx.params.get(str(p.name)) for p in ctx.command.get_params(ctx) if is_secret(p))
    values = [part for value in given for part in secret_parts(value) if part != STAND_IN]
    if not values:
        yield
        return
    with secret_settings(values), _hiding_in_output(SeenSecrets()):
        yield


@contextlib.contextmanager
def _hiding_in_output(secrets: SeenSecrets) -> Iterator[None]:
    try:
        yield
    except click.ClickException as error:
        if (safe := secrets.hide(error.message)) == error.message:
            raise
        raise click.ClickException(safe) from None
    except InformersError as error:
        raise click.ClickException(secrets.hide(str(error))) from None
    except Exception as error:
        printed = "".join(traceback.format_exception(error))
        if (safe := secrets.hide(printed)) == printed:
            raise
        raise click.ClickException(safe.rstrip()) from None
