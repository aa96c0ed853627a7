"""The compiled walks down a tree. Importing this loads numba."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmarker.features.radiomics.jit import kernel
from fedmarker.methods.trees.model import LEAF, Codes
from fedmarker.methods.view import Floats


@kernel
def add_leaves(
    columns: NDArray[np.int32],
    cuts: Codes,
    values: NDArray[np.float32],
    codes: Codes,
    totals: Floats,
) -> bool:
    """False, with nothing added, if the arrays are not whole trees over these columns."""
    # A split's link is its right child, and a leaf's is its row of values.
    links, roots = np.empty(len(columns), np.int64), np.empty(len(columns), np.int64)
    trees, leaf = 0, len(values)
    for node in range(len(columns) - 1, -1, -1):
        if columns[node] == LEAF:
            leaf -= 1
            links[node] = leaf
        elif trees < 2 or not 0 <= columns[node] < codes.shape[1]:
            return False
        else:
            trees -= 2
            links[node] = roots[trees]
        roots[trees] = node
        trees += 1
    if leaf:
        return False
    for root in roots[:trees][::-1]:
        for row in range(len(codes)):
            node = root
            while columns[node] != LEAF:
                node = node + 1 if codes[row, columns[node]] <= cuts[node] else links[node]
            for output in range(values.shape[1]):
                totals[row, output] += values[links[node], output]
    return True


@kernel
def prune(
    nodes: NDArray[np.int64], codes: Codes, counted: NDArray[np.bool_], least: int, terms: Floats
) -> tuple[NDArray[Any], Codes, NDArray[np.int64], Floats]:
    """A library's tree, less each split that leaves under `least` counted rows on one side.

    The larger side takes such a split's place and all its rows. `nodes` has four rows: left child
    (negative at a leaf), right child, column and cut. Returns the columns and cuts, each row's
    leaf, and each leaf's sums of `terms`.
    """
    most = 2 * len(codes)
    columns, cuts = np.full(most, LEAF, np.int32), np.zeros(most, np.uint8)
    leaves, sums = np.empty(len(codes), np.int64), np.zeros((len(codes), terms.shape[1]))
    rows, size, leaf = np.arange(len(codes)), 0, 0
    pending = [(0, 0, len(codes))]
    while pending:
        node, start, end = pending.pop()
        left, right, column, cut = nodes[0, node], nodes[1, node], nodes[2, node], nodes[3, node]
        if left < 0:
            for row in rows[start:end]:
                leaves[row] = leaf
                for term in range(terms.shape[1]):
                    sums[leaf, term] += terms[row, term]
            size, leaf = size + 1, leaf + 1
            continue
        middle, below, above = start, 0, 0
        for place in range(start, end):
            row = rows[place]
            if codes[row, column] <= cut:
                rows[place], rows[middle] = rows[middle], row
                middle, below = middle + 1, below + counted[row]
            else:
                above += counted[row]
        if min(below, above) < least:
            pending.append((left if below >= above else right, start, end))
        else:
            columns[size], cuts[size] = column, cut
            size += 1
            pending.append((right, middle, end))
            pending.append((left, start, middle))
    return columns[:size].copy(), cuts[:size].copy(), leaves, sums[:leaf]
