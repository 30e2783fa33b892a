import pytest

from informers import is_dns_label


@pytest.mark.parametrize("text", ["a", "0", "kube-system", "a" * 63])
def test_a_namespace_can_be_named(text):
    assert is_dns_label(text)


@pytest.mark.parametrize("text", ["", "Shop", "-a", "a-", "a.b", "a/b", "a\n", "é", "a" * 64])
def test_a_namespace_cannot_be_named(text):
    assert not is_dns_label(text)
