import csv
import json
import random
import shutil
import sys

import numpy as np
import pytest

from pipeline.features.lexicons import tagging
from pipeline.features.lexicons.seance_components import Components
from pipeline.features.lexicons.seance_folder import SeanceFolder
from pipeline.features.lexicons.tagging import Tagged
from pipeline.features.lexicons.tokens import Tokens
from pipeline.features.seance import Seance
from tests.features.plain_seance import PlainSeance
from tgn_core.support.errors import TgnError

VADER_KEYS = ("neg", "neu", "pos", "compound")


def components_given(folder, texts, tags, vader):
    values = np.array([[scores[key] for key in VADER_KEYS] for scores in vader])
    return Components(SeanceFolder(folder)).score(Tokens.split(texts), Tagged.of(tags), values)


def correlations(ours, theirs):
    return [np.corrcoef(a, b)[0, 1] for a, b in zip(ours.T, theirs.T, strict=True)]


@pytest.fixture(scope="module")
def original(real_data):
    """Texts by id, and the original program's column names and scores."""
    expected = real_data / "seance" / "expected"
    with (expected / "inputs.csv").open(newline="", encoding="utf-8") as file:
        texts = {row["id"]: row["text"] for row in csv.DictReader(file)}
    header, *rows = csv.reader((expected / "outputs.csv").read_text().splitlines())
    assert [row[0] for row in rows] == list(texts)
    return texts, header[1:], np.array([row[1:] for row in rows], float)


def test_equals_the_original_given_its_tags_and_vader(real_data, original):
    texts, _, expected = original
    folder = real_data / "seance"
    tags, vader = (
        json.loads((folder / "expected" / name).read_bytes()) for name in ("tags.json", "vader.json")
    )
    ours = components_given(folder, list(texts.values()), [tags[i] for i in texts], [vader[i] for i in texts])
    np.testing.assert_allclose(ours, expected[:, 1:], rtol=0, atol=1e-9)


@pytest.mark.parametrize("tagger", ["textblob", "spacy"])
def test_follows_the_original_end_to_end(real_data, original, tagger):
    if tagger == "spacy":
        pytest.importorskip(tagging.SPACY_MODEL)
    texts, names, expected = original
    seance = Seance(lexicon=real_data / "seance", seance_tagger=tagger)
    ours = seance.encode(list(texts.values()))
    assert seance.feature_names() == names
    assert ours[:, 0].tolist() == expected[:, 0].tolist()
    found = correlations(ours[:, 1:], expected[:, 1:])
    assert np.median(found) >= 0.9
    assert min(found) >= 0.85


def test_equals_a_plain_reference_on_random_texts(seance_folder):
    rng = random.Random(1)
    words = ["Good", "fine", "last", "love", "loved", "loves", "ate", "eats", "soups", "bread", "son", "bad"]
    words += ["not", "don't", "n't", "moving", "re-touched", "unmoved", ".", "?!", "...", "'good'", "soup,"]
    words += ["Lots", "a lot of soup", "a lot of good soup", "eat soup", "a lot", "soup", "love"]
    texts = [" ".join(rng.choices(words, k=rng.randrange(12))) for _ in range(200)]
    all_tags = ["NN", "NNS", "NN", "VBD", "VB", "JJ", "RB", "RBR", "DT", ".", ":"]
    tags = [[(word, rng.choice(all_tags)) for word in text.split()] for text in texts]
    vader = [{key: rng.random() for key in VADER_KEYS} for _ in texts]
    expected = list(map(PlainSeance(seance_folder).score, texts, tags, vader))
    np.testing.assert_allclose(
        components_given(seance_folder, texts, tags, vader), expected, rtol=0, atol=1e-9
    )


def test_equals_a_plain_reference_on_real_reviews(real_data, reviews):
    texts = [review["text"] for review in reviews[:25]]
    words, tags = tagging.tag_with_textblob(texts, Tokens.split(texts))
    pairs = [(words.words[word], tags.words[tag]) for word, tag in zip(words.ids, tags.ids, strict=True)]
    tagged = [pairs[start:end] for start, end in zip(words.bounds, words.bounds[1:], strict=False)]
    vader = [dict.fromkeys(VADER_KEYS, 0.25)] * len(texts)
    expected = list(map(PlainSeance(real_data / "seance").score, texts, tagged, vader))
    ours = components_given(real_data / "seance", texts, tagged, vader)
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-9)


def test_tags_follow_capitals_and_the_word_before():
    texts = ["Terrible. We love Zorbo\u2019s food, it's a must", "I can't STAND the wait"]
    words, tags = tagging.tag_with_textblob(texts, Tokens.split(texts))
    found = [f"{words.words[word]}/{tags.words[tag]}" for word, tag in zip(words.ids, tags.ids, strict=True)]
    assert {"terrible/JJ", "love/VB", "zorbo/NNP", "'s/POS", "'s/VBZ", "n't/RB", "stand/VB", "wait/NN"} <= {
        *found
    }


def test_an_edited_folder_changes_the_identity_and_the_scores(seance_folder, tmp_path):
    folder = shutil.copytree(seance_folder, tmp_path / "copy")
    seance = Seance(lexicon=str(folder))
    assert seance.identity() == Seance(lexicon=seance_folder).identity()
    seance.encode(["good soup"])
    (folder / "components" / "C1.txt").write_text("Positiv_GI\t3")
    assert seance.identity() != Seance(lexicon=seance_folder).identity()
    assert seance.encode(["good soup"])[0, 1] == 1.5


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("components/C7.txt", None, "C7.txt is missing"),
        ("components/C7.txt", b"Positiv_GI\theavy", "C7.txt has a damaged line"),
        ("components/C7.txt", b"Unheard_GI_nouns\t1", "unknown index, Unheard_GI"),
        ("data_files/positive_words.txt", b"", "positive_words.txt is empty"),
        ("data_files/positive_words.txt", b"na\xefve", "not UTF-8"),
    ],
)
def test_a_damaged_folder_is_named(seance_folder, tmp_path, file, content, message):
    folder = shutil.copytree(seance_folder, tmp_path / "copy")
    (folder / file).unlink()
    if content is not None:
        (folder / file).write_bytes(content)
    with pytest.raises(TgnError, match=message):
        Seance(lexicon=folder).identity()


def test_without_a_folder_the_open_substitute_is_suggested():
    with pytest.raises(TgnError, match=r"--lexicon.*--features sentiment"):
        Seance().identity()


def test_a_missing_tagger_is_an_error_and_not_a_switch(seance_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    tagging._spacy_model.cache_clear()
    with pytest.raises(TgnError, match="spacy is not installed"):
        Seance(lexicon=seance_folder, seance_tagger="spacy").encode(["good soup"])
