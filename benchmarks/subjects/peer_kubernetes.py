"""The official client's informer. It has no indexes, so it is spared that work."""

import threading

from kubernetes import client, config
from kubernetes.informer import SharedInformer

from benchmarks.subjects.tally import Tally


def on_change(pod: client.V1Pod) -> None:
    pod.metadata.managed_fields = None
    tally.saw(pod.metadata.resource_version, pod.status.phase)


list_pods = client.CoreV1Api.list_pod_for_all_namespaces  # loads the lazy modules beforehand
tally = Tally()
api = client.CoreV1Api(config.new_client_from_config(tally.kubeconfig))
informer = SharedInformer(list_pods.__get__(api))
informer.add_event_handler("ADDED", on_change)
informer.add_event_handler("MODIFIED", on_change)
tally.inspect = lambda: {"cached": len(informer.cache.list_keys())}
informer.start()
threading.Event().wait()
