"""Libraries stay in the layer that they belong to. import-linter checks the order of the layers."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def imported_by(folder):
    """Pairs of a source file and a top-level package that it imports."""
    found = set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names = [node.module]
            found |= {(path.relative_to(ROOT).as_posix(), name.partition(".")[0]) for name in names}
    assert found
    return found


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("models", {"nio", "sqlalchemy", "sqlite3", "asyncio", "aiohttp"}),
        ("storage", {"nio", "aiohttp", "synapse"}),
        ("migrations", {"nio", "aiohttp", "synapse"}),
        ("bot", {"sqlalchemy", "sqlite3", "psycopg", "torch", "synapse"}),
        ("tests", {"benchmarks"}),
    ],
)
def test_a_layer_imports_no_library_of_another(folder, forbidden):
    assert {(path, package) for path, package in imported_by(folder) if package in forbidden} == set()


def test_only_research_imports_torch():
    users = {path for path, package in imported_by("models") if package == "torch"}
    assert {Path(path).parts[:2] for path in users} == {("models", "research")}


def test_threading_loads_no_training_library():
    script = (
        "import sys; from models.model import Model; from models.threader import thread_log;"
        "from models.message import Message;"
        "list(thread_log(Model.load(), [Message('1', 0, 'ana', 'how do I reset it?')]));"
        "print(sorted({'torch', 'transformers', 'sklearn', 'scipy'} & set(sys.modules)))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert result.stdout.strip() == "[]"
