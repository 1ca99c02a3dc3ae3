import ast
import graphlib
from pathlib import Path

import awp_edge


def imported_by(source):
    """The package's modules that a file imports anywhere: in functions and under TYPE_CHECKING too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = ".".join(filter(None, ["awp_edge" if node.level else "", node.module]))
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (f"{name}.__init__".split(".")[1] for name in names if name.split(".")[0] == "awp_edge")


def test_the_modules_import_each_other_in_no_circle():
    package = Path(awp_edge.__file__).parent
    sources = {path.stem: path.read_text() for path in package.glob("*.py*")}
    graph = {
        module: {name if name in sources else "__init__" for name in imported_by(source)}
        for module, source in sources.items()
    }
    assert "_session" in graph["__init__"] and "_requests" in graph["_session"]
    graphlib.TopologicalSorter(graph).prepare()  # its error names the circle
