"""Kubernetes' rule for the names that become one part of a DNS name."""

import re

DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


def is_dns_label(text: str) -> bool:
    """Whether `text` can name a namespace or a container.

    That is 1 to 63 lower-case letters, digits and dashes, with no dash at either end.
    """
    return re.fullmatch(DNS_LABEL, text) is not None
