from informers import from_dict
from informers.api.apps_v1 import Deployment
from informers.api.policy_v1 import PodDisruptionBudget
from informers.testing import reconcile_once
from tests.docs.blocks import python_blocks


async def test_a_budget_comes_and_goes_with_the_second_replica():
    names = {}
    exec(*python_blocks("docs/controllers.md"), names)

    def web(replicas):
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}}
        return from_dict(Deployment, {"metadata": {"name": "web"}, "spec": spec})

    (budget,) = (await reconcile_once(names["setup"], web(2))).applied(PodDisruptionBudget)
    assert budget.spec.selector.match_labels == {"app": "web"}
    shrunk = await reconcile_once(names["setup"], web(1), budget)
    assert [(write.verb, write.object.key) for write in shrunk.writes] == [("delete", budget.key)]
