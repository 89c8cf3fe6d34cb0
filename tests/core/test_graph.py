from hypothesis import given
from hypothesis import strategies as st

from kilnfmt.core.graph import nearest_targets, postorder, walk

GRAPHS = st.lists(st.lists(st.integers(0, 7), max_size=4), min_size=8, max_size=8)


def distances(graph, start=0):
    found = {start: 0}
    for step in range(1, len(graph)):
        found = {target: step for node in found for target in graph[node]} | found
    return found


@given(GRAPHS)
def test_a_walk_gives_all_that_is_reached_once_and_nearest_first(graph):
    far = distances(graph)
    walked = list(walk([0], graph.__getitem__, int))
    assert sorted(walked) == sorted(far) == sorted(postorder([0], graph.__getitem__, int))
    assert [far[node] for node in walked] == sorted(far.values())


@given(GRAPHS)
def test_without_a_cycle_postorder_puts_each_node_after_its_targets(graph):
    acyclic = {node: [target for target in targets if target > node] for node, targets in enumerate(graph)}
    order = list(acyclic)
    for starts in (order, order[::-1]):
        found = list(postorder(starts, acyclic.__getitem__, int))
        assert all(found.index(target) < found.index(node) for node in acyclic for target in acyclic[node])


def test_a_chain_longer_than_pythons_stack_is_walked():
    def onward(node):
        return [node + 1] * (node < 5_000)

    assert list(walk([0], onward, int)) == list(postorder([0], onward, int))[::-1] == list(range(5_001))


@given(GRAPHS, st.sets(st.integers(0, 7)), st.integers(1, 8))
def test_each_node_gets_the_targets_that_a_walk_from_it_meets_first(graph, targets, most):
    found = nearest_targets(targets, lambda node: [n for n in range(8) if node in graph[n]], most)
    for node in range(8):
        far = distances(graph, node)
        wanted = sorted(far[target] for target in targets if target in far)[:most]
        assert [far[target] for target in dict.fromkeys(found.get(id(node), []))] == wanted
