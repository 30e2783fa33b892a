from benchmarks.admission.__main__ import OURS, run, table
from benchmarks.admission.load import Sample, review_of


def test_our_subject_answers_every_review_rightly(control_plane):
    metadata = {"namespace": "shop", "name": "web", "labels": {"app": "web"}}
    pod = {"metadata": metadata, "spec": {"containers": [{"name": "web", "image": "web:1"}]}}
    samples = run(control_plane.kubeconfig, review_of(pod), [OURS], rounds=1, reviews=8)
    assert sorted(samples) == [("mutate", 1), ("mutate", 8), ("validate", 1), ("validate", 8)]


def test_a_missed_target_is_named():
    samples = {("mutate", 8): {OURS: [Sample(1, 3, 1)], "go": [Sample(2, 2, 2)]}}
    assert table(samples)[-1].endswith("missed for p99 of mutate with 8 at once.")
