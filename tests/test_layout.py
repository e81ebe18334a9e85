"""The rules of CONTRIBUTING.md that no linter checks."""

import ast
from collections import Counter

from tests.support import ROOT

SOURCE = [file for folder in ("addon", "backend") for file in (ROOT / folder).rglob("*.py")]


def test_no_folder_holds_more_than_15_modules():
    counts = Counter(file.parent for file in SOURCE if file.name != "__init__.py")
    assert [folder for folder, count in counts.items() if count > 15] == []


def test_no_class_name_is_defined_twice():
    nodes = [node for file in SOURCE for node in ast.walk(ast.parse(file.read_bytes()))]
    counts = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []
