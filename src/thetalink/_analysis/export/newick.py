"""Newick text and the matching iTOL color strip."""

import re
from collections import Counter

import numpy as np

from thetalink._analysis.clusters.membership import Membership
from thetalink._analysis.colors import get_cluster_color
from thetalink._analysis.tree_data import TreeData

_NEWICK_SYNTAX = re.compile(r"""[\s()\[\]':;,"{}=\\]""")
_CONTROL = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")
# In an iTOL dataset, a leading "#" starts a comment and "A|B" is the common ancestor of A and B.
_ITOL_SYNTAX = re.compile(r"^\s*#|\|")
_ITOL_HEADER = ("DATASET_COLORSTRIP", "SEPARATOR TAB", "DATASET_LABEL\tclusters", "COLOR\t#000000")


def make_leaf_names(tree: TreeData, quote: bool) -> list[str]:
    """Return a distinct single-line name for each row, valid in both Newick and iTOL."""
    if tree.names is None:
        return list(map(str, range(tree.n_rows)))
    names, all_text = list(tree.names), "".join(tree.names)  # one search skips a loop over names
    if _CONTROL.search(all_text):
        names = [_CONTROL.sub(" ", name) for name in names]
    if "#" in all_text or "|" in all_text:
        names = [_ITOL_SYNTAX.sub("_", name) for name in names]
    if not quote and (_NEWICK_SYNTAX.search("".join(names)) or "" in names):
        names = [_NEWICK_SYNTAX.sub("_", name) or "_" for name in names]
    used_names = set(names)
    if len(used_names) < len(names):
        counts: Counter[str] = Counter()
        # Unmodified names come first, so that no row loses its name to a modified one.
        for row in np.argsort(np.array(names, object) != np.array(tree.names, object), stable=True):
            name = names[row]
            counts[name] += 1
            if counts[name] > 1:
                while (suffixed := f"{name}_{counts[name]}") in used_names:
                    counts[name] += 1
                names[row] = suffixed
                used_names.add(suffixed)
    return names


def format_newick(tree: TreeData, quote: bool) -> str:
    """Build one token for each node, and concatenate the tokens in postorder."""
    leaf_order, n_rows = tree.display_order, tree.n_rows
    heights = np.concatenate([np.zeros(n_rows), np.maximum(tree.heights, 0)])
    if (heights[leaf_order.children] > heights[n_rows:, None]).any():  # remove inversions
        heights = leaf_order.reduce_subtrees(heights[:n_rows], max, heights[n_rows:])
    lengths = np.full(len(heights), np.nan)  # a root has no branch
    lengths[leaf_order.children] = (heights[n_rows:, None] - heights[leaf_order.children]) / 2
    distinct_lengths, indices = np.unique(lengths, return_inverse=True)
    suffixes = ["" if length != length else f":{length!r}" for length in distinct_lengths.tolist()]
    tokens = np.array(suffixes, object)[indices]

    names = make_leaf_names(tree, quote)
    if quote and (_NEWICK_SYNTAX.search("".join(names)) or "" in names):
        names = list(map(_quote_name, names))
    tokens[:n_rows] = np.array(names, object) + tokens[:n_rows]
    tokens[n_rows:] = ")" + tokens[n_rows:]
    leaves = leaf_order.leaves
    parenthesis_counts = np.bincount(leaf_order.starts[n_rows:], minlength=tree.n_items)
    tokens[leaves] = parenthesis_counts.astype(object) * "(" + tokens[leaves]
    tokens[leaves[1:]] = "," + tokens[leaves[1:]]
    nodes = np.concatenate([leaves, np.arange(n_rows, len(heights))])
    ends = leaf_order.starts[nodes] + leaf_order.sizes[nodes]
    text = "".join(tokens[nodes[np.argsort(ends, stable=True)]].tolist())
    return f"({text});" if len(leaf_order.roots) > 1 else f"{text};"


def _quote_name(name: str) -> str:
    needs_quotes = not name or _NEWICK_SYNTAX.search(name)
    return "'" + name.replace("'", "''") + "'" if needs_quotes else name


def format_itol_strip(tree: TreeData, members: Membership, quote: bool) -> str:
    """Return a DATASET_COLORSTRIP file with a line for each assigned row."""
    fields = {}
    for index, label in zip(members.color_indices.tolist(), members.labels.tolist(), strict=True):
        text = _CONTROL.sub(" ", label) if members.has_text_labels else f"cluster {label}"
        fields[index] = f"{get_cluster_color(index)}\t{text}"
    indices = members.get_row_color_indices(tree.n_rows).tolist()
    rows = zip(make_leaf_names(tree, quote), indices, strict=True)
    lines = [f"{name}\t{fields[index]}" for name, index in rows if index >= 0]
    return "\n".join([*_ITOL_HEADER, "DATA", *lines, ""])
