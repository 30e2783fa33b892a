from tests.docs.blocks import python_blocks


async def test_the_example_passes(fault_proxy, namespace, node):
    (source,) = python_blocks("docs/testing.md")
    names = {}
    exec(source, names)
    await names["test_a_pod_runs_though_the_response_is_lost"](fault_proxy, namespace, node)
