import base64
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest

import pipeline
from pipeline.reports.page import Picture, Table, settings_table, write_page
from tests.graphs import clustered_graph

MARKUP = '<img src=x onerror="a()"> & </td><script>é'


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(Path(folder, "report.html").read_text(encoding="utf-8"))
        self.pictures = [attributes["src"] for tag, attributes in self.tags if tag == "img"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts += [text] * bool(text.strip())

    def after(self, text):
        return self.texts[self.texts.index(text) + 1]


def test_text_stays_text_and_pictures_travel_inside(tmp_path):
    (picture := tmp_path / "a.png").write_bytes(b"pixels")
    sections = [
        Table(MARKUP, [{MARKUP: MARKUP}, {MARKUP: [MARKUP]}], MARKUP),
        Picture(MARKUP, picture, MARKUP),
    ]
    write_page(tmp_path, MARKUP, MARKUP, sections)
    page = Page(tmp_path)
    assert page.texts.count(MARKUP) == 10 and "script" not in dict(page.tags)
    assert dict(page.tags)["img"]["alt"] == MARKUP
    assert page.pictures == ["data:image/png;base64," + base64.b64encode(b"pixels").decode()]


def test_cells(tmp_path):
    row = {"count": 12345, "score": 0.123456, "missing": None, "zero": 0, "id": "007"}
    write_page(tmp_path, "t", "s", [Table("Full", [row]), Table("Empty", []), settings_table({"rate": 1e-6})])
    page = Page(tmp_path)
    assert page.texts[page.texts.index("id") + 1 :][:5] == ["12,345", "0.1235", "-", "0", "007"]
    assert page.after("rate") == "1e-06" and "Empty" not in page.texts


@pytest.fixture
def dataset(tmp_path):
    graph, file = clustered_graph(), tmp_path / "<i>events.csv"
    file.write_text("a,b,t\n" + "".join(map("{},{},{}\n".format, graph.src, graph.dst, graph.t)))
    options = {"src": "a", "dst": "b", "time": "t", "synthetic": True}
    return pipeline.build("table", file, tmp_path / "<i>data", **options).dataset


def test_a_datasets_page_follows_its_stages(dataset, tmp_path):
    page = Page(dataset)
    assert "Dataset: <i>events.csv (synthetic)" in page.texts and len(page.pictures) == 2
    assert (page.after("this one"), page.after("read")) == ("60", "700")
    assert not any(str(tmp_path) in text for text in page.texts)
    pipeline.filter_events(dataset, min_degree=2)  # drops nothing here, so only the setting changes
    pipeline.describe(dataset)
    assert Page(dataset).after("min degree") == "2"


def test_a_runs_page_gains_the_baselines(dataset, tmp_path):
    run, metrics = pipeline.train(dataset, tmp_path / "run", epochs=1, memory_dim=4)
    page = Page(run)
    assert page.after("random") == f"{metrics['test']['transductive']['random']['ap']:.4f}"
    assert "Beside the baselines" not in page.texts and len(page.pictures) == 1
    metrics = pipeline.evaluate(run, dataset=shutil.move(dataset, tmp_path / "moved"))
    page = Page(run)
    assert (
        page.after("MRR").startswith(f"{metrics['test']['mrr']:.4f} [")
        and "Beside the baselines" in page.texts
    )
    assert "Temporal Graph Network: moved (synthetic)" in page.texts
