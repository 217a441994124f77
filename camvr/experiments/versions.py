"""Tells which camvr made a step. The version number stays the same between releases, so the code counts too."""

import ast
import hashlib
from functools import cache
from pathlib import Path

import camvr

_PACKAGE = Path(camvr.__file__).parent
# What has no say in a step's result. The rest counts, so a new package is never overlooked.
_NEVER = ("cli/", "demo.py", "experiments/", "ratings/", "reports/", "serving/")
_SCORING = ("plumbing/endpoint/", "plumbing/tables.py", "evaluation/", "metrics/", "retrieval/")
_UNUSED = {"train": (*_NEVER, *_SCORING), "eval": (*_NEVER, "training/"), "cost": (*_NEVER, *_SCORING)}
_TIMER = "experiments/cost.py"
_SHIPPED_WEIGHTS = "dialogue/shipped/*.safetensors"


@cache
def _statements(path: Path) -> str:
    """Without comments, docstrings and layout."""
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)


def code_digest(kind: str, package: Path = _PACKAGE) -> str:
    """Of the code that a step of this kind may run, and of the trained memory that ships with it."""
    names = sorted(path.relative_to(package).as_posix() for path in package.rglob("*.py"))
    used = [name for name in names if not name.startswith(_UNUSED[kind]) or (kind, name) == ("cost", _TIMER)]
    code = repr([(name, _statements(package / name)) for name in used]).encode()
    weights = (path.read_bytes() for path in sorted(package.glob(_SHIPPED_WEIGHTS)))
    return hashlib.sha256(b"".join([code, *weights])).hexdigest()[:8]


@cache
def own_code(kind: str) -> str:
    """As this process first found it."""
    return code_digest(kind)


def version_name(version: str, code: str | None) -> str:
    return f"camvr {version} (code {code or 'not recorded'})"


def own_version(kind: str) -> str:
    return version_name(camvr.__version__, own_code(kind))
