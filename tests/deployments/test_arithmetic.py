"""Defaults, margins, validation and history, with no cluster."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from informers import ConfigError, Manager, ObjectMeta, from_dict
from informers_examples.deployments import DeploymentConfig, names, setup
from informers_examples.deployments.api import Strategy
from informers_examples.deployments.steps import Progress
from informers_examples.deployments.strategy import Size, grown, margins, shrunk
from informers_examples.deployments.templates import same_template
from informers_examples.deployments.validation import problem_with
from informers_examples.deployments.versions import History, Version

from .world import follows, hook, manifest, recreate, rolling


@pytest.mark.parametrize(
    ("strategy", "desired", "expected"),
    [
        ({}, 4, (1, 1)),
        ({}, 1, (1, 0)),
        ({}, 10, (3, 2)),
        (rolling(maxSurge=2), 8, (2, 0)),
        (rolling(maxUnavailable="50%"), 8, (0, 4)),
        (rolling(maxSurge=0), 8, (0, 2)),
        (rolling(maxUnavailable="0%"), 8, (2, 0)),
        (rolling(maxSurge=0), 2, (0, 1)),
        (rolling(maxUnavailable=9), 2, (0, 2)),
        (recreate(), 8, (0, 0)),
    ],
)
def test_margins(strategy, desired, expected):
    assert margins(from_dict(Strategy, strategy), desired) == expected


@given(st.integers(1, 30), st.integers(0, 30), st.integers(0, 5), st.integers(0, 5))
def test_a_rolling_update_ends_and_keeps_its_margins(desired, start, max_surge, max_unavailable):
    strategy = from_dict(Strategy, rolling(maxSurge=max_surge, maxUnavailable=max_unavailable))
    surge, unavailable = margins(strategy, desired)
    old, new, available = start, 0, 0
    for _ in range(100):
        olds = [Size(old, old, old)]
        new = grown(desired, surge, Size(new, new, available), olds)
        assert new == 0 or old + new <= desired + surge
        (old,) = shrunk(desired, unavailable, Size(new, new, available), olds)
        assert old + available >= min(start, desired - unavailable)
        available = min(new, available + 1)
    assert (old, new) == (0, desired)


def test_a_superseded_version_keeps_only_the_pods_that_serve():
    active, new = Size(2, 2, 2), Size(0, 0, 0)
    assert shrunk(4, 1, new, [active, Size(3, 3, 2)]) == [2, 1]
    assert shrunk(4, 1, new, [active, Size(3, 3, 0)]) == [2, 0]


ELSEWHERE = {"containerName": "main", "to": {"name": "a:b", "namespace": "other"}}


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"template": {}}, "needs a container"),
        ({"image": " "}, "no trigger names it"),
        ({"selector": {"app": "other"}}, "does not match"),
        ({"minReadySeconds": 600}, "less than timeoutSeconds"),
        ({"revisionHistoryLimit": -1}, "negative"),
        ({"strategy": {"type": "BlueGreen"}}, "'BlueGreen'"),
        ({"strategy": rolling(maxSurge="many")}, "'many'"),
        ({"strategy": rolling(maxUnavailable="101%")}, "above 100%"),
        ({"strategy": recreate(timeoutSeconds=0)}, "above 0"),
        ({"strategy": rolling(pre=hook(policy=""))}, "failurePolicy"),
        ({"strategy": recreate(mid=hook(containerName="nope"))}, "'nope'"),
        ({"strategy": rolling(post={"failurePolicy": "Abort"})}, "either execNewPod"),
        ({"strategy": rolling(post={"tagImages": [ELSEWHERE]})}, "own namespace"),
        ({"triggers": [{"type": "ImageChange"}]}, "needs imageChangeParams"),
        ({"triggers": [follows("a:b", kind="DockerImage")]}, "'DockerImage'"),
    ],
)
def test_mistakes_are_named(spec, complaint):
    assert complaint in problem_with(from_dict(DeploymentConfig, manifest("web", **spec))).message


def history(*phases, busy=()):
    versions = [
        {
            "metadata": {"annotations": {names.VERSION: str(number), names.PHASE: phase}},
            "spec": {"replicas": int(number in busy)},
        }
        for number, phase in enumerate(phases, 1)
    ]
    return History([from_dict(Version, each) for each in versions], len(versions))


@pytest.mark.parametrize(
    ("kept", "limit", "expired"),
    [
        (history("Complete", "Failed", "Complete", "Complete"), 1, [1, 2]),
        (history("Complete", "Complete", "Failed", "Failed"), 0, [1]),
        (history("Failed", "Failed", "Failed"), 1, [1]),
        (history("Complete", "Complete", "Complete", busy=[1]), 0, [2]),
        (history("Complete", "Complete"), 10, []),
    ],
)
def test_history_limit(kept, limit, expired):
    assert [each.number for each in kept.expired(limit)] == expired


def test_only_defaults_are_ignored_in_comparing_templates():
    def template(pod=None, **container):
        return {"spec": {"containers": [{"name": "a", "image": "a:1", **container}], **(pod or {})}}

    spelt_out = template({"dnsPolicy": "ClusterFirst"}, imagePullPolicy="IfNotPresent", env=None)
    assert same_template(template(), spelt_out)
    assert not same_template(template(), template(imagePullPolicy="Always"))
    assert not same_template(template(), template({"terminationGracePeriodSeconds": 0}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"step":"roll","started":1,"progressed":2,"later":3}', "roll"),
        ('{"step":"roll"}', None),
        pytest.param("[" * 200_000, None, id="deep"),
    ],
)
def test_stored_progress_may_gain_fields_and_is_ignored_if_damaged(text, expected):
    progress = Progress.of(Version(metadata=ObjectMeta(annotations={names.PROGRESS: text})))
    assert (progress and progress.step) == expected


@pytest.mark.parametrize("option", ["allow_namespaces", "allow_registries"])
def test_one_name_is_not_taken_for_a_list_of_letters(option):
    with pytest.raises(ConfigError, match=rf"{option} is a list.*\['images'\]"):
        setup(Manager(), **{option: "images"})
