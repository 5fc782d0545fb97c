"""The one graph type, and how a word graph is spelled out into it."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.arrays import Array, offsets_of
from asrkit.jit import kernel

ENTRY, EXIT = -1, -2  # in a template, the word graph's nodes before and after the word


class Graph(NamedTuple):
    """A word graph's nodes, which take no time, and then nodes that each emit a frame.

    Most arcs stay in a node or step to the next one. Those are kept as two dense vectors that
    the search handles many at a time; the others are listed by target. Weights are log
    probabilities.
    """

    junctions: int  # the word graph's nodes: 0 starts, and the last of them ends
    stay: Array  # (nodes,)
    step: Array  # (nodes,): from the node before
    first_arc: Array  # (nodes + 1,): where each node's other incoming arcs start
    source: Array  # (arcs,)
    target: Array  # (arcs,)
    weight: Array  # (arcs,)
    word_arc: Array  # (arcs,): the word graph's arc whose weight it includes, or -1
    origin: Array  # (nodes,): the template node that an emitting node copies
    word: Array  # (nodes,): the word that it belongs to
    column: Array  # (nodes,): an emitting node's mixture, as an index into `mixtures`
    mixtures: Array  # those that the graph uses


class Templates(NamedTuple):
    """The graph of each word on its own, end to end, to be copied wherever the word may occur."""

    first_node: Array  # (words + 1,)
    stay: Array  # (nodes,)
    step: Array  # (nodes,)
    mixture: Array  # (nodes,)
    first_arc: Array  # (words + 1,)
    source: Array  # (arcs,): counted within the word, or ENTRY
    target: Array  # (arcs,): counted within the word, or EXIT
    weight: Array  # (arcs,)
    mixture_count: int


class Places(NamedTuple):
    """What each template node stands for; every field has shape (nodes,)."""

    word: Array
    slot: Array  # which phone of the word: it changes at every phone boundary
    unit: Array
    state: Array


def build_templates(
    model: Model, words: list[list[list[int]]], transition_weight: float
) -> tuple[Templates, Places]:
    """Templates for words that are given as their variants, each a list of units."""

    @cache
    def unit_arcs(unit: int) -> list[tuple[int, int, float]]:
        rows = enumerate(model.units[unit].transitions.tolist())
        return [
            (i, j, transition_weight * math.log(p))
            for i, row in rows
            for j, p in enumerate(row)
            if p
        ]

    first_state = model.first_state.tolist()
    places: list[tuple[int, int, int, int]] = []
    word_arcs: list[list[tuple[int, int, float]]] = []
    for word, variants in enumerate(words):
        arcs: list[tuple[int, int, float]] = []
        base = 0
        for units in variants:
            leaving = [(ENTRY, 0.0)]
            for slot, unit in enumerate(units):
                size, entering, leaving = len(model.units[unit]), leaving, []
                places += [(word, slot, unit, first_state[unit] + i) for i in range(size)]
                for i, j, weight in unit_arcs(unit):
                    if i == size:
                        arcs += [(node, base + j, cost + weight) for node, cost in entering]
                    elif j == size:
                        leaving.append((base + i, weight))
                    else:
                        arcs.append((base + i, base + j, weight))
                base += size
            arcs += [(node, EXIT, weight) for node, weight in leaving]
        word_arcs.append(arcs)
    found = Places(*np.array(places).T.copy())
    return _pack(model, found, word_arcs), found


def _pack(model: Model, places: Places, word_arcs: list[list[tuple[int, int, float]]]) -> Templates:
    """Lay the words' arcs end to end, with those that stay or step taken out into vectors."""
    first_node = np.searchsorted(places.word, np.arange(len(word_arcs) + 1))
    word = np.repeat(np.arange(len(word_arcs)), np.diff(offsets_of(word_arcs)))
    *ends, weight = np.array([arc for arcs in word_arcs for arc in arcs]).T
    source, target = np.array(ends, np.int64)
    stay, step = np.full((2, first_node[-1]), -np.inf)
    stays, steps = source == target, (source >= 0) & (target == source + 1)
    stay[(first_node[word] + target)[stays]] = weight[stays]
    step[(first_node[word] + target)[steps]] = weight[steps]
    other = ~(stays | steps)
    return Templates(
        first_node,
        stay,
        step,
        model.state_mixture[places.state].astype(np.int64),
        np.searchsorted(word[other], np.arange(len(word_arcs) + 1)),
        source[other],
        target[other],
        weight[other],
        max(len(model.mixtures), int(model.state_mixture.max()) + 1),  # fillers have no Gaussians
    )


@kernel
def expand(templates: Templates, junctions: int, arcs: Array, weights: Array) -> Graph:
    """Put a word's template on each of a word graph's `arcs`, (arcs, 3): source, target, word."""
    nodes, links = junctions, 0
    for word in arcs[:, 2]:
        if word < 0:
            links += 1
        else:
            nodes += templates.first_node[word + 1] - templates.first_node[word]
            links += templates.first_arc[word + 1] - templates.first_arc[word]
    stay, step = np.empty(nodes, np.float64), np.empty(nodes, np.float64)
    origin, column = np.zeros(nodes, np.int64), np.zeros(nodes, np.uint32)
    words = np.zeros(nodes, np.int64)
    source, target = np.empty(links, np.int64), np.empty(links, np.int64)
    weight, word_arc = np.empty(links, np.float64), np.empty(links, np.int64)
    mixtures = np.empty(templates.mixture_count, np.int64)
    rank = np.zeros(templates.mixture_count, np.int64)  # 1 + a mixture's column; 0 if unused

    node, link, used = junctions, 0, 0
    for arc in range(len(arcs)):
        before, after, word = arcs[arc, 0], arcs[arc, 1], arcs[arc, 2]
        if word < 0:
            source[link], target[link], weight[link] = before, after, weights[arc]
            word_arc[link] = arc
            link += 1
            continue
        for i in range(templates.first_arc[word], templates.first_arc[word + 1]):
            enters = templates.source[i] == ENTRY
            source[link] = before if enters else node + templates.source[i]
            target[link] = after if templates.target[i] == EXIT else node + templates.target[i]
            weight[link] = templates.weight[i] + (weights[arc] if enters else 0.0)
            word_arc[link] = arc if enters else -1
            link += 1
        for i in range(templates.first_node[word], templates.first_node[word + 1]):
            mixture = templates.mixture[i]
            if rank[mixture] == 0:
                mixtures[used] = mixture
                used += 1
                rank[mixture] = used
            stay[node], step[node] = templates.stay[i], templates.step[i]
            origin[node], words[node], column[node] = i, word, rank[mixture] - 1
            node += 1

    first_arc, order = counting_sort(target, nodes)
    listed = first_arc, source[order], target[order], weight[order], word_arc[order]
    return Graph(junctions, stay, step, *listed, origin, words, column, mixtures[:used])


@kernel
def counting_sort(keys: Array, count: int) -> tuple[Array, Array]:
    """For keys under `count`: where each key starts once sorted, and the stable order."""
    first = np.zeros(count + 2, np.int64)
    for key in keys:
        first[key + 2] += 1
    for key in range(count):
        first[key + 2] += first[key + 1]
    order = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        order[first[keys[i] + 1]] = i
        first[keys[i] + 1] += 1
    return first[:-1], order
