"""How each program is run. File names are relative to the control plane's directory."""

from pathlib import Path

from informers.testing.control_plane import credentials

# Unix sockets in a private directory: etcd needs no port and no other user can reach it.
# etcd wants their names to look like HOST:PORT.
ETCD_SOCKET = "etcd:0"
_PEER_URL = "unix://etcd-peer:0"

# None of these watches node heartbeats, so a simulated node is never tainted or drained.
CONTROLLERS = (
    "clusterrole-aggregation",
    "daemonset",
    "deployment",
    "endpointslice",
    "garbagecollector",
    "job",
    "namespace",
    "persistentvolume-binder",
    "pv-protection",
    "pvc-protection",
    "replicaset",
    "replicationcontroller",
    "resourcequota",
    "serviceaccount",
    "statefulset",
)


def etcd() -> list[str]:
    return [
        "--data-dir=etcd-data",
        f"--listen-client-urls=unix://{ETCD_SOCKET}",
        f"--advertise-client-urls=unix://{ETCD_SOCKET}",
        f"--listen-peer-urls={_PEER_URL}",
        f"--initial-advertise-peer-urls={_PEER_URL}",
        f"--initial-cluster=default={_PEER_URL}",
        "--unsafe-no-fsync",
        "--logger=zap",
        "--log-level=warn",
    ]


def api_server(port: int) -> list[str]:
    return [
        f"--etcd-servers=unix://{ETCD_SOCKET}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--permit-port-sharing",  # with the socket that reserves the port
        f"--tls-cert-file={credentials.SERVER_CERTIFICATE}",
        f"--tls-private-key-file={credentials.SERVER_KEY}",
        f"--token-auth-file={credentials.TOKENS}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={credentials.SERVICE_ACCOUNT_KEY}",
        f"--service-account-signing-key-file={credentials.SERVICE_ACCOUNT_KEY}",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--endpoint-reconciler-type=none",
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        "--allow-privileged",
    ]


def controller_manager(kubeconfig: Path) -> list[str]:
    return [
        f"--kubeconfig={kubeconfig}",
        f"--controllers={','.join(CONTROLLERS)}",
        "--secure-port=0",
        "--leader-elect=false",
        "--kube-api-qps=1000",
        "--kube-api-burst=2000",
        "--flex-volume-plugin-dir=volume-plugins",  # the default is created under /usr
    ]
