from contextlib import ExitStack

import pytest

from tests.cache.support import Watch


@pytest.fixture
def watch_of():
    """Starts a `Watch` that ends with the test."""
    with ExitStack() as stack:
        yield lambda *cls, **options: stack.enter_context(Watch(*cls, **options))
