import pytest

from informers_examples.wait import Target, Waiter


@pytest.fixture
def waiter(cluster):
    return Waiter(cluster)


@pytest.fixture
def at(namespace):
    """`at("deploy/web")` is that target in the test's namespace."""
    return lambda text: Target.parse(text, namespace)
