"""Imports point down the layers of docs/architecture.md, and heavy packages load late."""

import ast
import subprocess
import sys
from pathlib import Path

import kernel_mix

PACKAGE = Path(kernel_mix.__file__).parent
LAYERS = [
    {"runtime"},
    {"views", "psd", "simplex", "solvers"},
    {"kernels", "weights", "preprocessing", "datasets"},
    {"bank"},
    {"combiner", "approximation"},
    {"models", "search"},
    {"io", "plot", "inspection", "evaluation"},
    {"cli", "report", "__main__"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}


def imports():
    """Yield each source file with the dotted name of everything that it imports."""
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from ((path, [*node.module.split("."), alias.name]) for alias in node.names)


def test_imports_point_down():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {'.'.join(name)}"
        for path, name in imports()
        if name[0] == "kernel_mix" and name[1:] not in ([], ["__version__"])
        if path != PACKAGE / "__init__.py"
        if LEVEL[name[1]] > LEVEL[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
    ]
    assert upward == []


def test_only_the_public_part_of_scikit_learn_is_imported():
    private = [
        f"{path.name} imports {'.'.join(name)}"
        for path, name in imports()
        if name[0] == "sklearn" and any(part.startswith("_") for part in name)
        if name[-1] != "_safe_indexing"  # in scikit-learn's API reference, despite its name
    ]
    assert private == []


def test_numba_and_the_extras_load_on_first_use():
    script = (
        "import sys, kernel_mix\n"
        "assert 'sklearn' not in sys.modules\n"
        "from kernel_mix import *\n"
        "print({'numba', 'matplotlib', 'dask', 'anndata', 'sksurv', 'jinja2'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.stdout.strip(), result.stderr) == ("set()", "")
