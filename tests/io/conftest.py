import anndata
import pytest


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file of the given name, and return its path."""

    def write_file(content, name="view.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def writable_strings():
    """Let anndata write the strings of pandas 3."""
    with anndata.settings.override(allow_write_nullable_strings=True):
        yield
