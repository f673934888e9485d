"""Imports and includes run one way, in the order of the tables in docs/architecture.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
# Within these packages, the modules beside the subpackages come first.
SUBPACKAGE_ORDER = {
    "_analysis": ["statistics", "clusters", "evaluation", "export"],
    "_plotting": ["layout", "render", "html"],
}


def read_layer_ranks(heading):
    """Map each name in the table under `heading`, without its suffix, to its row index."""
    rows = PAGE.split(f"| `{heading}` |")[1].split("\n\n")[0].splitlines()[2:]
    names_by_row = [re.findall(r"`(\w+)", row.split("|")[1]) for row in rows]
    return {name: rank for rank, names in enumerate(names_by_row) for name in names}


def iter_imports():
    """Yield (importing module, imported name), each as a path within the package."""
    directory = ROOT / "src" / "thetalink"
    for path in directory.rglob("*.py"):
        module = path.relative_to(directory).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("thetalink"):
                package = node.module.split(".")[1:]
                yield from ((module, (*package, alias.name)) for alias in node.names)


def test_includes_follow_the_layers():
    ranks, directory = read_layer_ranks("csrc/"), ROOT / "csrc"
    pairs = [
        (path.relative_to(directory).as_posix(), included)
        for path in directory.rglob("*.[ch]")
        for included in re.findall(r'#include "(.*)"', path.read_text(encoding="utf-8"))
    ]
    assert len(pairs) > 100
    rank = {name: ranks[re.match(r"\w+", name)[0]] for pair in pairs for name in pair}
    assert [pair for pair in pairs if rank[pair[0]] < rank[pair[1]]] == []


def test_imports_follow_the_layers():
    ranks = read_layer_ranks("src/thetalink/")

    def get_rank(module):
        order = SUBPACKAGE_ORDER.get(module[0], [])
        return ranks[module[0]], order.index(module[1]) if set(module[1:2]) & set(order) else -1

    pairs = [pair for pair in iter_imports() if not any(path[0][:2] == "__" for path in pair)]
    assert len(pairs) > 100
    assert [pair for pair in pairs if get_rank(pair[0]) < get_rank(pair[1])] == []


def test_architecture_page_names_existing_files():
    paths = [
        path.as_posix() for top in ("csrc", "src", "tests") for path in (ROOT / top).rglob("*")
    ]
    names = re.findall(r"`([\w/]+\.(?:py|pyx|c|h)|[\w/]+/)`", PAGE)
    assert len(names) > 30
    suffixes = ["/" + name.rstrip("/") for name in names if name != "csrc/"]
    assert [end for end in suffixes if not any(path.endswith(end) for path in paths)] == []
