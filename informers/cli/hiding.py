"""Keep the values of secret settings out of what a command logs and prints."""

import contextlib
import logging
import traceback
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import click

from informers.cli.settings import STAND_IN
from informers.errors import InformersError
from informers.objects.secrets import SeenSecrets, secret_settings


def is_secret(parameter: click.Parameter) -> bool:
    return bool(getattr(parameter, "hide_input", False))


@contextlib.contextmanager
def hiding_secrets(ctx: click.Context) -> Iterator[None]:
    """Hide the values of the secret options of `ctx` in logs, statuses, Events and errors."""
    given = (ctx.params.get(str(p.name)) for p in ctx.command.get_params(ctx) if is_secret(p))
    values = [part for value in given for part in _parts(value)]
    if not values:
        yield
        return
    with secret_settings(values), _hiding_in_output(SeenSecrets()):
        yield


@contextlib.contextmanager
def _hiding_in_output(secrets: SeenSecrets) -> Iterator[None]:
    make_record = logging.getLogRecordFactory()

    def hidden_record(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        secrets.hide_in(record := make_record(*arguments, **keywords))
        return record

    logging.setLogRecordFactory(hidden_record)  # a filter would miss the user's own handlers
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
    finally:
        logging.setLogRecordFactory(make_record)


def _parts(value: Any) -> Iterator[Any]:
    """A database driver may quote the password of a URL without the rest."""
    if isinstance(value, Mapping | tuple | list | set | frozenset):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _parts(item)
    elif value is not None and value != STAND_IN:
        yield value
        with contextlib.suppress(ValueError):
            if password := urlsplit(str(value)).password:
                yield from (password, unquote(password))
