import pytest

import perrin


@pytest.fixture
def read_text(tmp_path):
    """Save text or bytes as a file, and read it."""

    def read_text(content, **keywords):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return perrin.read(path, **keywords)

    return read_text
