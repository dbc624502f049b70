"""These tests run on Windows. Elsewhere, `test_under_wine.py` runs them there."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.project import ON_WINDOWS
from tests.windows.repository import make_repository, write_files


def pytest_ignore_collect(collection_path):
    is_a_test = collection_path.parent == Path(__file__).parent and collection_path.name.startswith("test_")
    return (is_a_test and (collection_path.name == "test_under_wine.py") == ON_WINDOWS) or None


@pytest.fixture
def project(project):
    project.root = project.scratch / "My Projéct"
    project.root.mkdir()
    if made := os.environ.get("ACP_TESTS_GIT_FOLDER"):
        write_files(project.root)
        shutil.copytree(made, project.root / ".git")
    else:
        make_repository(project.root, project.env)
    return project
