"""A Helm chart that renders given objects.

The objects are written as they are, with a random word in each place that Helm is to fill in.
So the chart needs to know nothing of their kinds, apart from the Deployment and the CRDs.
"""

import copy
import re
import secrets
from collections.abc import Sequence
from typing import Any

from informers.install.rbac import Manifest
from informers.schema.yaml_text import dump_documents

_OPTIONAL = {"imagePullSecrets": list, "nodeSelector": dict, "tolerations": list}
_FAIL_IN = '{{ if eq .Release.Namespace "%s" }}{{ fail "%s" }}{{ end -}}\n'
_ERASED = "<no value>"
"""Helm removes this text from whatever it renders."""


class Chart:
    def __init__(self) -> None:
        self._word = f"x{secrets.token_hex(8)}"
        self.release_namespace = f"{self._word}-ns"
        """Stands for the namespace of the release, wherever it is part of a text."""

    def files(self, name: str, documents: Sequence[Manifest]) -> dict[str, str]:
        """The text of each file, by its path in the chart."""
        about = {"apiVersion": "v2", "name": name, "type": "application", "version": "0.1.0"}
        files = {"Chart.yaml": dump_documents([about])}
        for document in copy.deepcopy(documents):
            kind, metadata = document["kind"], document["metadata"]
            if kind == "Deployment" and metadata["name"] == name:
                files["values.yaml"] = dump_documents([self._take_values(document)])
            if kind == "CustomResourceDefinition":
                # Helm never upgrades what is in crds/, and deleting a CRD deletes all its objects.
                metadata.setdefault("annotations", {})["helm.sh/resource-policy"] = "keep"
            place = [kind.lower(), metadata["name"]]
            if metadata.get("namespace", self.release_namespace) != self.release_namespace:
                place.append(metadata["namespace"])
            path = re.sub(r"[^-.\w]", "-", "_".join(place).replace(self._word, "release"))
            files[f"templates/{path}.yaml"] = self._guard(document, documents) + self._text(
                document
            )
        return files

    def _take_values(self, deployment: Manifest) -> dict[str, Any]:
        spec = deployment["spec"]
        pod = spec["template"]["spec"]
        container, values = pod["containers"][0], {}
        for holder, key in (container, "image"), (spec, "replicas"), (container, "resources"):
            values[key], holder[key] = holder[key], f"{self._word}-value"
        for key, empty in _OPTIONAL.items():
            values[key], pod[key] = pod.get(key, empty()), f"{self._word}-optional"
        return values

    def _guard(self, document: Manifest, documents: Sequence[Manifest]) -> str:
        """Two Roles of one name would overwrite each other if their namespaces turned out equal."""

        def identity(each: Manifest) -> tuple[str, str, str]:
            return each["kind"], each["metadata"]["name"], each["metadata"].get("namespace", "")

        kind, name, namespace = identity(document)
        twin = kind, name, self.release_namespace
        if namespace == self.release_namespace or twin not in map(identity, documents):
            return ""
        advice = f"to install in {namespace}, write the chart with --install-in {namespace}"
        return _FAIL_IN % (namespace, advice)

    def _text(self, document: Manifest) -> str:
        # Quotes keep a namespace such as "123" text, and let the erased text be escaped.
        text = dump_documents([document], quoted=(self.release_namespace, _ERASED, "\n"))
        text = text.replace(_ERASED, rf"\x3C{_ERASED[1:]}").replace("{{", '{{ "{{" }}')
        text = text.replace("{" + self.release_namespace, '{{ "{" }}' + self.release_namespace)
        text = text.replace(self.release_namespace, "{{ .Release.Namespace }}")
        text = re.sub(rf"(\w+): {self._word}-value", r"\1: {{ toJson .Values.\1 }}", text)
        optional = r"\1{{- with .Values.\2 }}\n\1\2: {{ toJson . }}\n\1{{- end }}"
        return re.sub(rf"( +)(\w+): {self._word}-optional", optional, text)
