"""Imports point down the list in docs/design.md."""

import ast
import tomllib
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "polcli"
ORDER = ["commands", "batch", "training", "inference", "showing", "engines", "metrics", "model", "images"]


@pytest.mark.parametrize("package", ORDER)
def test_a_package_imports_only_those_below_it(package):
    forbidden = {f"polcli.{name}" for name in ORDER[: ORDER.index(package)]}
    if package == "model":
        forbidden.add("polcli.images")
    if package != "commands":
        forbidden |= {"click", "rich"}
    imported = set()
    for path in (SOURCE / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                imported.add(node.module)
            elif isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
    assert imported and not [name for name in imported for each in forbidden if f"{name}.".startswith(f"{each}.")]


def test_every_package_is_installed():
    listed = tomllib.loads((SOURCE.parent / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(SOURCE.parent).parts) for path in SOURCE.rglob("__init__.py")}
    assert found <= set(listed)
