"""The rules of the game of choosing columns, and playing it by policy alone or by PUCT search."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32

from cs_recovery.sparse.arrays import Floats, Indices, Singles
from cs_recovery.sparse.board import COEFFICIENTS, CORRELATION, Board, choose, greedy_column, level
from cs_recovery.sparse.compiled import entry, inlined, kernel
from cs_recovery.sparse.policy import ILLEGAL, Brain, evaluate

UNEXPANDED = -1


class Rules(NamedTuple):
    max_columns: int
    epsilon: float  # The squared residual, for y of unit length, at which a game ends.
    guided_columns: int  # A greedy rule chooses the columns after this many.
    may_stop: bool = True
    alpha: float = 0.0
    gamma: float = 0.0
    c_puct: float = 0.0
    optimistic: bool = True  # An untried action is worth 0, as in the paper, or else its parent.


class Tree(NamedTuple):
    children: Indices  # (nodes, n + 1)
    edges: Singles  # (nodes, 3, n + 1): prior, visit count, mean value
    values: Floats  # (nodes,)
    visits: Indices  # (nodes,): 0 marks a terminal node
    path: Indices  # (m + 1, 2): node and action


@inlined
def _is_over(board: Board, rules: Rules, depth: int) -> bool:
    state = board.tables[level(board, depth)]
    return depth >= rules.max_columns or state[CORRELATION, -1] < rules.epsilon


@entry("board", "policy")
def follow(board: Board, brain: Brain, rules: Rules, depth: int, until: int) -> int:
    """Play on from `depth` without search, up to `until` columns. Returns the depth reached."""
    logits = brain.outputs[0]
    while depth < until and not _is_over(board, rules, depth):
        guided = depth < rules.guided_columns
        if guided:
            column = evaluate(board, brain, depth)
        else:  # OMP's rule needs columns of unit length, which only the paper's network has.
            column = greedy_column(board, depth, len(brain.head) > 0, brain.nonnegative)
        stops = guided and rules.may_stop and logits[board.size] > logits[column]
        if stops or column == board.size:
            break
        choose(board, depth, column)
        depth += 1
    return depth


@kernel
def _reward(board: Board, rules: Rules, depth: int) -> float:
    state, nonzeros = board.tables[level(board, depth)], 0
    for i in range(depth):
        nonzeros += abs(state[COEFFICIENTS + i, -1]) > 1e-6
    return -rules.alpha * nonzeros - rules.gamma * state[CORRELATION, -1]


@kernel
def _expand(board: Board, brain: Brain, rules: Rules, tree: Tree, node: int, depth: int) -> None:
    if _is_over(board, rules, depth) or depth >= rules.guided_columns:
        end = follow(board, brain, rules, depth, rules.max_columns)
        tree.values[node], tree.visits[node] = _reward(board, rules, end), 0
        return
    outputs, n = brain.outputs[0], board.size
    highest = max(outputs[evaluate(board, brain, depth)], outputs[n])
    prior, total = tree.edges[node, 0], f32(0)
    for action in range(len(prior)):
        gap = outputs[action] - highest
        prior[action] = np.exp(max(gap, f32(-30))) if gap > f32(ILLEGAL / 2) else f32(0)
        total += prior[action]
    tree.values[node], tree.visits[node] = outputs[n + 1], 1
    for action in range(len(prior)):
        prior[action] /= total
        untried = 0.0 if rules.optimistic else tree.values[node]
        tree.edges[node, 1, action] = 0
        tree.edges[node, 2, action] = untried if prior[action] > 0 else ILLEGAL
        tree.children[node, action] = UNEXPANDED


@inlined
def _select(tree: Tree, node: int, c_puct: float, scores: Singles) -> int:
    prior, count, mean = tree.edges[node, 0], tree.edges[node, 1], tree.edges[node, 2]
    weight = f32(c_puct * np.sqrt(max(tree.visits[node] - 1, 1e-6)))
    for action in range(len(prior)):
        scores[action] = mean[action] + weight * prior[action] / (count[action] + f32(1))
    best, highest = 0, scores[0]
    for action in range(len(prior)):
        if scores[action] > highest:
            best, highest = action, scores[action]
    return best


@entry("board", "policy")
def search(
    board: Board, brain: Brain, rules: Rules, tree: Tree, runs: int, seen: Singles, labels: Singles
) -> tuple[int, int, float]:
    """Play a whole game with `runs` simulations a move, recording features and visit counts.

    Returns the number of moves, the number of columns, and the reward.
    """
    zero: Any = np.int64(0)  # A literal would make numba compile each kernel a second time.
    n, root, nodes, depth, moves = board.size, zero, zero + 1, zero, 0
    _expand(board, brain, rules, tree, root, depth)
    while tree.visits[root]:
        valid = depth  # The tables up to this depth belong to board.chosen.
        for _ in range(runs):
            node, reach = root, depth
            while node != UNEXPANDED and tree.visits[node]:
                action = _select(tree, node, rules.c_puct, brain.outputs[0])
                tree.path[reach, 0], tree.path[reach, 1] = node, action
                node, reach = tree.children[node, action], reach + 1
            if node == UNEXPANDED:
                node, nodes = nodes, nodes + 1
                tree.children[tree.path[reach - 1, 0], action] = node
                columns = reach - (action == n)
                for i in range(depth, columns):
                    if i >= valid or board.chosen[i] != tree.path[i, 1]:
                        choose(board, i, tree.path[i, 1])
                        valid = i + 1
                if action == n:
                    tree.values[node], tree.visits[node] = _reward(board, rules, columns), 0
                else:
                    _expand(board, brain, rules, tree, node, columns)
                    valid = columns
            for i in range(depth, reach):
                edge = tree.edges[tree.path[i, 0], :, tree.path[i, 1]]
                edge[1] += 1
                edge[2] += (tree.values[node] - edge[2]) / edge[1]
                tree.visits[tree.path[i, 0]] += 1
        evaluate(board, brain, depth)
        for feature, j in np.ndindex(*seen.shape[1:]):
            seen[moves, feature, j] = brain.features[feature, j]
        action = 0
        for other in range(n + 1):
            labels[moves, other] = tree.edges[root, 1, other]
            if labels[moves, other] > labels[moves, action]:
                action = other
        moves, root = moves + 1, tree.children[root, action]
        if action == n:
            return moves, depth, tree.values[root]
        choose(board, depth, action)
        depth += 1
    return moves, follow(board, brain, rules, depth, rules.max_columns), tree.values[root]
