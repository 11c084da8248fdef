"""The manual's examples run, on small stand-ins for the files that they name, and its links hold."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest

from pipeline.cli import main
from tests.docs.stand_ins import write_stand_ins

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))

# What a page may take for granted, and the commands that give it.
GIVEN = {
    "processed/wikipedia": "build wikipedia raw/wikipedia.csv",
    "processed/reddit": "build reddit RC_2024-01.zst",
    "processed/yelp": "build yelp Yelp-JSON.zip",
    "processed/highschool": "build contacts highschool_2012.csv.gz -o processed/highschool",
    "runs/wiki": "train processed/wikipedia -o runs/wiki",
}
# Added to keep a command short. The last of a repeated option counts.
SHORTER = {
    "train": "--epochs 1",
    "sweep": "--epochs 1 --seeds 1 --batch-sizes 100 --memory-dim 8 --time-dim 4 --workers 1",
    "compare": "--epochs 1 --seeds 1 --memory-dim 8 --time-dim 4 --workers 1",
    "simulate": "--steps 2 --edges 5 --seeds 1",
}
# These need a network, a cluster or a GPU, or have a test of their own. Only their options are checked.
NOT_RUN = re.compile(r"^(download|collect|demo)\b|--scheduler|--cuda-graphs|scheduler=")


def examples(page):
    """Each `tgn` command without its first word, and each block of Python, in order."""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "python":
            yield language, block
        for line in block.replace("\\\n", " ").splitlines() if language == "sh" else []:
            if line.startswith("tgn "):
                yield language, shlex.join(shlex.split(line, comments=True)[1:])


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    write_stand_ins(folder := tmp_path_factory.mktemp("stand-ins"))
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.stem)
def test_the_examples_run(page, tgn, tmp_path, stand_ins, request):
    shutil.copytree(stand_ins, tmp_path, dirs_exist_ok=True)
    names = {}
    if page.stem == "models":  # whose first example is a module
        Path("mixer.py").write_text(next(examples(page))[1])
        request.getfixturevalue("monkeypatch").syspath_prepend(tmp_path)

    def provide_for(example):
        for path, command in GIVEN.items():
            if re.search(f"(?<!-o ){path}\\b", example) and not Path(path).exists():
                run(command)

    def run(command):
        provide_for(command)
        words = shlex.split(f"{command} {SHORTER.get(command.split()[0], '')}")
        if "bert" in words or (words[:2] == ["build", "twitter"] and "none" not in words):
            words += ["--model", request.getfixturevalue("tiny_encoder")]
        assert tgn(*words), command

    for language, example in examples(page):
        if not NOT_RUN.search(example):
            provide_for(example)
            run(example) if language == "sh" else exec(example, names)


@each_page
def test_commands_use_only_options_that_exist(page):
    for language, example in examples(page):
        if language == "sh":
            command, words = main, shlex.split(example)
            while isinstance(command, click.Group):
                command = command.get_command(click.Context(command), words.pop(0))
            known = {name for option in command.params for name in option.opts + option.secondary_opts}
            given = {word.split("=")[0] for word in words if re.match("--?[a-z]", word)}
            assert given <= known | {"--help"}, example


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
