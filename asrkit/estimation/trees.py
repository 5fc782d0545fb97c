"""Triphones within words, whose states are tied by decision trees.

The trees' questions are sets of phones that sound alike in the training data, so no language
needs a list of its phonetic classes.
"""

import heapq
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from asrkit.acoustic.model import ANYWHERE, EDGE, Context, Model, contexts_of
from asrkit.arrays import Array
from asrkit.language.lexicon import SILENCE

_SIDES = (0, 2)  # where a context has its left and its right phone


@dataclass
class _Node:
    """A question about one side, or a leaf with the untied states that reach it."""

    states: list[tuple[Context, int]]
    side: int = 0
    phones: frozenset[str] = frozenset()
    children: tuple[_Node, ...] = ()  # for no, and for yes

    def leaf(self, context: Context) -> _Node:
        node = self
        while node.children:
            node = node.children[context[node.side] in node.phones]
        return node


def split_by_context(model: Model) -> Model:
    """Copy each monophone for every pair of neighbours that it has in a training word."""
    heard = {c for word in model.vocabulary for p in model.lexicon[word] for c in contexts_of(p)}
    if model.silence is not None:
        heard.add((EDGE, SILENCE, EDGE))
    index = {unit.label: i for i, unit in enumerate(model.units)}
    contexts = sorted(heard, key=lambda context: (index[context[1]], context))
    originals = [index[phone] for _, phone, _ in contexts]
    states = model.states_of(originals)
    return replace(
        model,
        units=[model.units[unit] for unit in originals],
        contexts={context: i for i, context in enumerate(contexts)},
        state_mixture=np.arange(len(states)),
        mixtures=model.mixtures.take(model.state_mixture[states]),
    )


def tie_contexts(
    model: Model, moments: Array, *, leaves: int, least_frames: float, variance_floor: Array
) -> Model:
    """Tie the states of `split_by_context` into about `leaves`, for all the lexicon's contexts.

    `moments`, (states, 2 * dims + 1), are each state's summed [x, x * x, 1].
    """
    roots: dict[tuple[str, int], _Node] = defaultdict(lambda: _Node([]))
    for context, unit in model.contexts.items():
        for i, state in enumerate(model.states_of([unit]).tolist()):
            roots[context[1], i].states.append((context, state))
    questions = _questions(roots, moments)
    queue: list[tuple[float, int, _Node]] = []
    order = count()

    def consider(node: _Node) -> None:
        own = moments[[state for _, state in node.states]]
        answers = np.array(
            [[context[side] in phones for context, _ in node.states] for side, phones in questions]
        )
        halves = answers @ own, ~answers @ own
        fit = sum(_fit(half, variance_floor) for half in halves)
        gains = fit - _fit(own.sum(axis=0), variance_floor)
        gains[np.minimum(*(half[:, -1] for half in halves)) < least_frames] = 0
        if gains.max() > 0:
            node.side, node.phones = questions[gains.argmax()]
            heapq.heappush(queue, (-gains.max(), next(order), node))

    for root in roots.values():
        consider(root)
    for _ in range(leaves - len(roots)):
        if not queue:
            break
        node = heapq.heappop(queue)[-1]
        node.children = _Node([]), _Node([])
        for context, state in node.states:
            node.leaf(context).states.append((context, state))
        for child in node.children:
            consider(child)
    return _tied(model, roots, moments[:, -1])


def _fit(moments: Array, variance_floor: Array) -> Array:
    """The log-likelihood of frames under their own Gaussian, up to a constant for each frame."""
    frames = moments[..., -1:]
    mean, square = np.split(moments[..., :-1] / np.maximum(frames, 1e-9), 2, axis=-1)
    return np.asarray(-(frames * np.log(np.maximum(square - mean**2, variance_floor))).sum(-1) / 2)


def _questions(
    roots: dict[tuple[str, int], _Node], moments: Array
) -> list[tuple[int, frozenset[str]]]:
    """The word's edge, each phone, and each cluster of phones by the state that faces the side."""
    from scipy.cluster.hierarchy import linkage

    lengths = {phone: i + 1 for phone, i in sorted(roots)}
    total = moments.sum(axis=0)
    mean, square = np.split(total[:-1] / total[-1], 2)
    scale = np.sqrt(np.maximum(square - mean**2, 1e-9))
    questions = []
    for side in _SIDES:
        facing = (roots[phone, 0 if side else length - 1] for phone, length in lengths.items())
        sums = np.array([moments[[state for _, state in x.states]].sum(axis=0) for x in facing])
        points = sums[:, : len(mean)] / np.maximum(sums[:, -1:], 1) / scale
        sets = [frozenset([phone]) for phone in lengths]
        for first, second, *_ in linkage(points, "ward").astype(int) if len(sets) > 1 else ():
            sets.append(sets[first] | sets[second])
        questions += [(side, phones) for phones in (frozenset([EDGE]), *sets)]
    return questions


def _tied(model: Model, roots: dict[tuple[str, int], _Node], frames: Array) -> Model:
    """One unit for each distinct row of leaves. A leaf starts as its best-trained state."""
    monophones = {unit.label: unit for unit in model.units}
    rank = {label: i for i, label in enumerate(monophones)}
    needed = {c for _, phones in model.lexicon.entries() for c in contexts_of(phones)}
    rows: dict[tuple[str, tuple[int, ...]], int] = {}
    contexts = {}
    for context in sorted(needed | model.contexts.keys(), key=lambda c: (rank[c[1]], c)):
        leaves = (roots[context[1], i].leaf(context) for i in range(len(monophones[context[1]])))
        donors = tuple(max((s for _, s in x.states), key=frames.__getitem__) for x in leaves)
        contexts[context] = rows.setdefault((context[1], donors), len(rows))
    kept, state_mixture = np.unique([s for _, donors in rows for s in donors], return_inverse=True)
    variants = defaultdict[str, int](int)
    units = []
    for label, _ in rows:
        variants[label] += 1
        position = ANYWHERE if label == SILENCE else str(variants[label])
        units.append(replace(monophones[label], position=position))
    return replace(
        model,
        units=units,
        contexts=contexts,
        state_mixture=state_mixture,
        mixtures=model.mixtures.take(kept),
    )
