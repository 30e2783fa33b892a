"""Turn a kubeconfig context into a Target, with kubectl's precedence and checks."""

import dataclasses
from collections.abc import Iterator
from urllib.parse import quote

from informers.client.auth import in_cluster
from informers.client.auth.credentials import (
    CredentialError,
    Credentials,
    Provider,
    TokenFile,
    basic,
    bearer,
)
from informers.client.auth.kubeconfig import Cluster, Context, Entry, Kubeconfig, User
from informers.client.auth.proxy import parse_proxy, proxy_from_environment
from informers.client.auth.target import Target, server_url
from informers.client.auth.tls import Tls

_REMOVED_PROVIDERS = {
    "gcp": "gke-gcloud-auth-plugin",
    "azure": "kubelogin",
    "openstack": "client-keystone-auth",
}


def target_for(config: Kubeconfig, context_name: str) -> Target:
    """The target of a context. Blocks, and raises ConfigError if it cannot be used."""
    context_entry = config.find("context", context_name)
    context = context_entry.decode(Context)
    cluster_entry = config.find("cluster", context.cluster)
    cluster = cluster_entry.decode(Cluster)
    anonymous = Entry("user", context.user, context_entry.file, {})
    user_entry = config.entries.get(("user", context.user), anonymous)
    user = user_entry.decode(User)

    if not cluster.server:
        raise cluster_entry.error("it has no server")
    server = server_url(cluster.server, f"the server of {cluster_entry}")
    proxy = (
        parse_proxy(cluster.proxy_url, f"the proxy-url of {cluster_entry}")
        if cluster.proxy_url
        else proxy_from_environment(server)
    )
    headers = list(_impersonation(user, user_entry))
    if cluster.disable_compression:
        headers.append(("Accept-Encoding", "identity"))
    target = Target(
        server=server,
        namespace=context.namespace or in_cluster.namespace(),
        proxy=proxy,
        headers=tuple(headers),
    )
    if server.scheme != "https":  # like kubectl, send no credentials in the clear
        return target
    if context.user:
        config.find("user", context.user)  # a misspelt name must not mean anonymous
    tls = _tls(cluster, cluster_entry, user, user_entry)
    try:
        credentials = _credentials(user, user_entry, cluster, tls)
        tls.read()  # a missing file is reported here, with its context
    except CredentialError as error:
        raise context_entry.error(str(error)) from None
    return dataclasses.replace(target, tls=tls, credentials=credentials)


def _tls(cluster: Cluster, cluster_entry: Entry, user: User, user_entry: Entry) -> Tls:
    authority = cluster_entry.pem(
        "certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data
    )
    if authority and cluster.insecure_skip_tls_verify:
        raise cluster_entry.error(
            "both a certificate authority and insecure-skip-tls-verify are set; remove one"
        )
    certificate = user_entry.pem(
        "client-certificate", user.client_certificate, user.client_certificate_data
    )
    key = None
    if certificate:
        key = user_entry.pem("client-key", user.client_key, user.client_key_data)
        if not key:
            raise user_entry.error("a client certificate needs client-key or client-key-data")
    return Tls(
        authority=authority,
        certificate=certificate,
        key=key,
        server_name=cluster.tls_server_name or None,
        verify=not cluster.insecure_skip_tls_verify,
    )


def _credentials(user: User, entry: Entry, cluster: Cluster, tls: Tls) -> Credentials | Provider:
    if (user.token or user.token_file) and (user.username or user.password):
        raise entry.error("both a token and a username or password are set; remove one")
    if user.exec and user.auth_provider:
        raise entry.error("both exec and auth-provider are set; remove one")
    if user.token == "REDACTED":
        raise entry.error("the token was left out; export with `kubectl config view --raw`")
    token = bearer(user.token, f"the token of user {entry.name!r}") if user.token else None
    if user.token_file:
        return TokenFile(entry.path(user.token_file), fallback=token)
    if token:
        return Credentials(token)
    if user.username:
        return Credentials(basic(user.username, user.password))
    if user.exec and not tls.certificate:
        from informers.client.auth.plugin import Plugin, describe_cluster

        return Plugin(user.exec, entry, describe_cluster(cluster, tls.read().authority))
    if provider := user.auth_provider:
        if provider.name == "oidc":
            from informers.client.auth.oidc import Oidc

            return Oidc(provider.config, entry)
        successor = _REMOVED_PROVIDERS.get(provider.name)
        state = "was removed from Kubernetes" if successor else "is unknown"
        raise entry.error(
            f"the auth-provider {provider.name!r} {state}; use {successor or 'a plugin'} under exec"
        )
    return Credentials()


def _impersonation(user: User, entry: Entry) -> Iterator[tuple[str, str]]:
    headers = [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        escaped = quote(key, safe="!#$&'*+^`|")  # what a header's name may hold, except %
        headers += [(f"Impersonate-Extra-{escaped}", value) for value in values]
    if user.as_user:
        headers.insert(0, ("Impersonate-User", user.as_user))
    elif headers:
        raise entry.error("as-uid, as-groups and as-user-extra need a user in `as`")
    for name, value in headers:
        if any(character < " " or character == "\x7f" for character in value):
            raise entry.error(f"the value for {name} has a control character")
        yield name, value
