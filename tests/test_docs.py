"""The docs' examples run, and what they say about the code holds."""

import ast
import re
import sys

from helpers import ROOT, shell


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def test_the_examples_run():
    pages = ["README.md", *sorted((ROOT / "docs").glob("*.md"))]
    output = shell("".join(block for page in pages for block in blocks(page, "bash"))).stdout
    assert "mean in noise" in output and "phones" in output
    names = {}
    exec("".join(blocks("docs/python.md", "python")), names)
    assert [word for word, *_ in names["path"].words()] == names["utterance"].text.split()


def test_the_command_reference_is_current():
    generated = shell(f"{sys.executable} {ROOT}/docs/reference.py").stdout
    assert generated.split() == (ROOT / "docs/commands.md").read_text().split(), "run `make docs`"


def test_imports_point_one_way():
    for path in (ROOT / "asrkit").rglob("*.py"):
        package = path.relative_to(ROOT / "asrkit").parts[0]
        exceptions = {"cli": (), "__main__.py": (), "archive": ("click", "asrkit.cli")}
        forbidden = exceptions.get(package, ("click", "asrkit.cli", "h5py", "asrkit.archive"))
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "module", node.names[0].name).startswith(forbidden), path
