import pytest

from informers_examples.gateway.sandbox.site import open_site

pytest.register_assert_rewrite("tests.upgrade.fleet")


@pytest.fixture
async def site():
    """Each case has a cluster of its own, in which the new release has never run."""
    async with open_site() as site:
        yield site
