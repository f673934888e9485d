import ast
import re

import pytest

from thetalink._io.read import read_data


@pytest.fixture
def read_content(tmp_path):
    """Write text or bytes to a file, and return the `ReadResult`."""

    def read_content(content, kind="bits", name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_data(path, kind, **options)

    return read_content


@pytest.fixture
def get_error(read_content, tmp_path):
    """Return the message for invalid content, which must be one line that starts with the path."""

    def get_error(content, kind="bits", name="table.csv", **options):
        with pytest.raises(ValueError, match=r"\A[^\n]+\Z") as caught:
            read_content(content, kind, name, **options)
        path, _, message = str(caught.value).partition(": ")
        assert path == str(tmp_path / name)
        return message

    return get_error


@pytest.fixture(scope="session")
def follow_hints():
    """Call `function(**options)`, adding the first option of each error until a call succeeds."""

    def follow_hints(function, **options):
        for _ in range(4):
            try:
                return function(**options)
            except ValueError as error:
                hint = re.search(r'(\w+)=("[^"]*"|\[.*?\]|[\w.]+) \(--', str(error))
                if not hint or hint[1] in options:
                    raise
                options[hint[1]] = ast.literal_eval(hint[2])
        return function(**options)

    return follow_hints
