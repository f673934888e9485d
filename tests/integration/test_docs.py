"""The examples of the manual and of the docstrings run, and the manual's links and flags exist."""

import doctest
import functools
import inspect
import re
import runpy

import pytest
from manual import ROOT, extract_code_blocks, extract_commands, run_commands, run_python_example

import thetalink as tl
import thetalink.hierarchy
import thetalink.sklearn
from thetalink._cli import main

PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
PYTHON_EXAMPLES = {
    path.name: code for path, text in PAGES.items() if (code := extract_code_blocks(text, "python"))
}
COMMANDS = {
    path.name: commands
    for path, text in PAGES.items()
    if (commands := extract_commands(extract_code_blocks(text, "sh")))
}


def is_defined_in_package(value):
    return (getattr(value, "__module__", None) or "").startswith("thetalink")


def iter_public_members(cls):
    """Yield the name and function of each public method and property that thetalink defines."""
    for name, member in inspect.getmembers_static(cls):
        match member:
            case property(fget=function) | functools.cached_property(func=function):
                pass
            case _:
                function = getattr(member, "__func__", member)  # unwraps class and static methods
        if not name.startswith("_") and callable(function) and is_defined_in_package(function):
            yield name, function


def find_public_objects():
    """Return every public function, class, method and property, by qualified name."""
    objects = {}
    for module in tl, thetalink.hierarchy, thetalink.sklearn:
        for name in module.__all__:
            value = getattr(module, name)
            if is_defined_in_package(value) and value not in objects.values():
                objects[f"{module.__name__}.{name}"] = value
                for key, member in iter_public_members(value) if inspect.isclass(value) else ():
                    if member not in objects.values():  # an inherited member is listed once
                        objects[f"{module.__name__}.{name}.{key}"] = member
    return objects


PUBLIC_OBJECTS = find_public_objects()


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def help_text(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("page", COMMANDS)
def test_manual_commands_run(page):
    run_commands(COMMANDS[page])


def test_help_commands_run(help_text):
    commands = extract_commands(help_text.split("examples:")[1])
    assert commands
    run_commands(commands)


def test_documented_flags_exist(help_text):
    flag_pattern = r"(?<![\w-])--[a-z][a-z-]*"
    # These pages also show the flags of other programs.
    excluded = {"architecture.md", "batch.md", "benchmarks.md", "install.md"}
    text = " ".join(text for path, text in PAGES.items() if path.name not in excluded)
    assert set(re.findall(flag_pattern, text)) <= set(re.findall(flag_pattern, help_text))


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_resolve(path):
    for file_name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[path]):
        target = (path.parent / file_name).resolve() if file_name else path
        assert target.exists(), file_name
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[target], re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, file_name


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("page", PYTHON_EXAMPLES)
def test_manual_python_examples_run(page):
    run_python_example(PYTHON_EXAMPLES[page])


def test_public_objects_include_every_kind_of_member():
    names = (
        "linkage",
        "Tree.cut",
        "Tree.leaves",
        "Bits.from_packed",
        "sklearn.AgglomerativeClustering",
    )
    assert {f"thetalink.{name}" for name in names} <= PUBLIC_OBJECTS.keys()


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_docstring_example_runs(name):
    """An example starts with no globals, as it does when a user pastes it."""
    docstring = inspect.cleandoc(PUBLIC_OBJECTS[name].__doc__ or "")
    assert re.search(r"^Examples\n-{8}\n.*^>>> ", docstring, re.MULTILINE | re.DOTALL)
    example = doctest.DocTestParser().get_doctest(docstring, {}, name, None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    result = doctest.DocTestRunner(optionflags=flags).run(example)
    assert result.attempted > result.skipped
    assert not result.failed


def test_iris_example_prints_published_ccc(capsys):
    """The expected values are from the SAS/STAT User's Guide, for standardized iris."""
    history = runpy.run_path(ROOT / "examples" / "iris_history.py")["tree"].history(last=10)
    expected = [2.84, 2.16, 1.86, 1.87, 2.24, 3.24, 3.28, 4.00, 2.86, 0]
    assert history["ccc"].round(2).tolist() == expected
    assert str(history) in capsys.readouterr().out
