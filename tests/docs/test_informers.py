import asyncio
import inspect
import re
from typing import get_args

from informers import Cluster, ObjectMeta
from informers.api.core_v1 import Container, Pod, PodSpec, ServiceAccount
from tests.docs.blocks import ROOT, python_blocks
from tests.support import eventually

PAGE = (ROOT / "docs/informers.md").read_text(encoding="utf-8")
VERBS = PAGE.partition("| Verb |")[2]
FOLLOW, TOUR = python_blocks("docs/informers.md")


async def test_following_pods(cluster, control_plane, namespace, monkeypatch):
    def pod(name):
        spec = PodSpec(node_name="node-1", containers=[Container(name="main", image="app")])
        return Pod(metadata=ObjectMeta(namespace=namespace, name=name), spec=spec)

    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    printed = []
    names = {"print": lambda *words: printed.append(" ".join(map(str, words)))}
    exec(FOLLOW, names)
    await eventually(lambda: cluster.list(ServiceAccount, namespace=namespace))
    await cluster.create(pod("old"))
    following = asyncio.create_task(names["follow"](namespace))
    await eventually(lambda: len(printed) == 2)
    await cluster.create(pod("new"))
    await eventually(lambda: len(printed) >= 3)
    following.cancel()
    await asyncio.wait([following])
    assert printed[:3] == ["1 pods, 1 on node-1", "ADDED old True", "ADDED new False"]


async def test_the_tour_of_the_verbs(cluster, namespace, capsys):
    names = {}
    exec(TOUR, names)
    await names["tour"](cluster, namespace)
    assert capsys.readouterr().out == "{'colour': 'blue', 'size': 'large'}\nTrue False\n"


def test_every_option_and_verb_is_there_with_real_arguments():
    (options,) = get_args(inspect.signature(Cluster.informer).parameters["options"].annotation)
    assert [name for name in options.__annotations__ if f"`{name}" not in PAGE] == []
    for name, verb in inspect.getmembers(Cluster, inspect.iscoroutinefunction):
        if not name.startswith("_"):
            shown = re.findall(r"\w+", re.search(rf"`{name}\((.*?)\)`", VERBS)[1])
            assert set(shown) <= set(inspect.signature(verb).parameters)
