"""Steps that are built and packed together equal those that are built alone."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from tests.graphs import random_graph, small_config
from tgn_core.engine.packing import pack
from tgn_core.engine.trainer import Trainer
from tgn_core.inputs.batches import named_arrays
from tgn_core.inputs.blocks import round_up, step_of, steps_of


@pytest.mark.parametrize("fixed_shapes", [False, True])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_block_holds_the_steps_that_are_built_alone(preset, directed, fixed_shapes):
    graph = replace(random_graph(width=3, times=40), directed=directed)
    builder = Trainer(graph, small_config(preset=preset)).builder
    builder.fixed_shapes = fixed_shapes
    bounds = np.array([0, 0, 1, 70, 70, 200, graph.num_events])

    def blocks(points):
        src, dst, t = (array[points[0] : points[-1]] for array in (graph.src, graph.dst, graph.t))
        within = points - points[0]
        return builder.messages(points), builder.queries(dst, t, within), builder.pairs(src, dst, t, within)

    alone = zip(*(map(step_of, blocks(np.array(points))) for points in pairwise(bounds)), strict=True)
    for block, expected in zip(blocks(bounds), alone, strict=True):
        np.testing.assert_equal(steps_of(block), list(expected))
        for packed, step in zip(pack(block, pinned=False), expected, strict=True):
            found = named_arrays(packed.views(packed.buffer))
            for (_, tensor), (_, array) in zip(found, named_arrays(step), strict=True):
                np.testing.assert_array_equal(tensor.numpy(), array, strict=True)


@pytest.mark.parametrize("directed", [False, True])
def test_each_place_in_a_batch_holds_its_candidate(directed):
    graph = replace(random_graph(), directed=directed)
    loader = Trainer(graph, small_config(batch_size=20)).loader
    _, scored = loader.blocks[0]
    for start, batch in zip(scored, steps_of(loader.block(1, 0)), strict=False):
        pairs, events = batch.pairs, np.flatnonzero(batch.mask[:, 0])
        src, dst = (
            pairs.queries.nodes[pairs.queries.slot[end[batch.place]]] for end in (pairs.src, pairs.dst)
        )
        assert len(events) > 5
        assert np.array_equal(src[events, 0, 0], graph.src[start + events])
        assert np.array_equal(dst[events, 0, 0], graph.dst[start + events])
        assert directed or np.array_equal(src[..., 0][batch.mask], dst[..., 1][batch.mask])


def test_sizes_are_few_and_waste_little():
    counts = np.arange(4_096, 8_192)
    sizes = round_up(counts, 8, 32)
    assert len(set(sizes)) == 9 and (counts <= sizes).all() and (sizes < 1.125 * counts).all()


def test_features_that_never_vary_get_no_columns():
    graph = random_graph(width=2)
    constant, absent = (replace(graph, features=np.ones((graph.num_events, n), np.float32)) for n in (2, 0))
    varied, *others = (
        Trainer(each, small_config()).builder.widths.pair for each in (graph, constant, absent)
    )
    assert others[0] == others[1] < varied
