import shutil

import pytest

from harness.store import identity

SOURCE = '''
"""Words."""
from harness import helper

def f(x, width=3):
    """More words."""
    return f"{x!r:>{width}} é", [y for y in x if y], -0.0  # and a comment

class C(int): ...
'''


@pytest.fixture
def digest_of(tmp_path, monkeypatch):
    monkeypatch.setattr(identity, "ROOT", tmp_path)

    def digest(main=SOURCE, helper="A = 1", other="B = 1"):
        shutil.rmtree(tmp_path / "harness", ignore_errors=True)
        (tmp_path / "harness").mkdir()
        for name, text in {"main": main, "helper": helper, "other": other}.items():
            (tmp_path / "harness" / f"{name}.py").write_text(text, encoding="utf-8")
        try:
            return identity.code_digest("harness.main")
        finally:
            identity.code_digest.cache_clear()
            identity._read.cache_clear()

    identity.code_digest.cache_clear()
    return digest


def test_comments_docstrings_layout_and_unimported_files_do_not_count(digest_of):
    reworded = SOURCE.replace("ords", "ork").replace("a comment", "another").replace(", -", ",   -")
    assert digest_of() == digest_of(main=reworded) == digest_of(other="B = 2")


def test_code_and_what_it_imports_count(digest_of):
    edits = [
        {},
        {"main": SOURCE.replace("=3", "=4")},
        {"helper": "A = 1.0"},
        {"helper": "A = True"},
    ]
    assert len({digest_of(**edit) for edit in edits}) == 4


def test_every_python_version_gives_the_same_digest(digest_of):
    assert digest_of() == "dcf156bc"
