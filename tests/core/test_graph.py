from itertools import pairwise, product
from operator import itemgetter

from hypothesis import given
from hypothesis import strategies as st

from kilnfmt.core.graph import Held, nearest_targets, pass_to_callers, postorder, walk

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
        return [node + 1] if node < 5_000 else []

    assert list(walk([0], onward, int)) == list(postorder([0], onward, int))[::-1] == list(range(5_001))


@given(GRAPHS, st.sets(st.integers(0, 7)), st.integers(1, 8))
def test_each_node_gets_the_targets_that_a_walk_from_it_meets_first(graph, targets, most):
    found = nearest_targets(targets, lambda node: [n for n in range(8) if node in graph[n]], most)
    for node in range(8):
        far = distances(graph, node)
        wanted = sorted(far[target] for target in targets if target in far)[:most]
        assert [far[target] for target in dict.fromkeys(found.get(id(node), []))] == wanted


@given(GRAPHS, st.lists(st.tuples(st.integers(0, 7), st.sampled_from("ab")), max_size=10))
def test_a_caller_gets_the_nearest_fact_of_each_group_with_a_shortest_way_to_it(graph, owned):
    known = [Held(owner, [owner, group]) for owner, group in owned]
    gained = pass_to_callers(known, lambda node: [n for n in range(8) if node in graph[n]], 1, itemgetter(1))
    assert [held.calls for held in gained] == sorted(held.calls for held in gained)
    for held in gained:
        way = [held.node, *held.callees()]
        assert (way[-1], len(way) - 1) == (held.fact[0], held.calls)
        assert all(callee in graph[caller] for caller, callee in pairwise(way))
    for node, group in product(range(8), "ab"):
        far = distances(graph, node)
        wanted = sorted(far[owner] for owner, its_group in owned if its_group == group and owner in far)
        got = [held.calls for held in (*known, *gained) if (held.node, held.fact[1]) == (node, group)]
        assert got[:1] == wanted[:1]


def test_a_fact_that_comes_from_afar_waits_for_nearer_ones():
    far = Held("middle", "far", Held("next", "far", Held("owner", "far")))
    callers = {"middle": ["top"], "side": ["between"], "between": ["top"], "top": []}
    gained = pass_to_callers([far, Held("side", "near")], callers.__getitem__, 1)
    assert [(held.node, held.fact, held.calls) for held in gained] == [
        ("between", "near", 1),
        ("top", "near", 2),
    ]


def test_where_everything_calls_everything_each_list_of_callers_is_asked_for_once():
    nodes, asked = [object() for _ in range(100)], []
    gained = pass_to_callers([Held(node, node) for node in nodes], lambda n: asked.append(n) or nodes, 3)
    assert (len(gained), len(asked)) == (300, 100)
