import random

import numpy as np
import pytest

from pipeline.features.liwc import Liwc
from tgn_core.support.errors import TgnError

HEADER = "%\n1\tpronoun\n2\tliking\n3\tfiller\n4\thedge\n%\n"
DIC = HEADER + "we\t1\nlov*\t2\ncaf\u00e9\t2\t3\nkind of\t4\n"
DICX = "DicTerm,pronoun,liking,filler,hedge\nwe,X,,,\nlov*,,X,,\ncaf\u00e9,,X,X,\nkind of,,,,X\n"


@pytest.fixture
def liwc(tmp_path):
    def make(content, **settings):
        file = tmp_path / "words.dic"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Liwc(lexicon=file, **settings)

    return make


@pytest.mark.parametrize(
    ("entries", "text", "percent"),
    [
        ("we\t1", "We, WE (we) wet", [75, 0, 0, 0]),
        ("l*\t1\nlov*\t2\nlovely\t3", "lovely lovelyish lov lamp", [25, 50, 25, 0]),
        ("lov*\t2\nlover", "lover love", [0, 50, 0, 0]),
        ("we\t1\nWe\t2", "we", [100, 100, 0, 0]),
        ("we're\t1\nwe\t2", "we\u2019re 'we'", [50, 50, 0, 0]),
        ("caf\u00e9\t1", "CAFE\u0301 cafe", [50, 0, 0, 0]),
        ("\u0939\u093f\u0902\u0926\u0940\t1", "\u0939\u093f\u0902\u0926\u0940 x", [50, 0, 0, 0]),
        ("kind\t2\nof\t3\nkind of\t4", "kind of kind. Of", [0, 25, 25, 50]),
        ("a b\t1\nb c\t2\na b c d\t3", "a b c a b c d x", [25, 0, 50, 0]),
        ("thank* you*\t2", "thanks yourself thank me", [0, 50, 0, 0]),
        ("top 10\t2", "top 10", [0, 100, 0, 0]),
        ("e-mail*\t1\nmail\t2", "e-mails, e mail", [50, 25, 0, 0]),
        (":)\t2\n:/\t3\n:p\t4\n:*\t1", "ok:) :P http://x :pie : ) :* z", [12.5, 12.5, 0, 12.5]),
        ("#*\t3", "#fun fun", [0, 0, 50, 0]),
        ("we\t1\nlike\t(01 4)2/3", "we like, like it", [25, 25, 25, 0]),
        ("we\t1\nlike\t4\t(1)2\t(1)2", "we like like it", [25, 25, 0, 50]),
        ("we 1\nlike 4 (1)2 <it>3", "we like like it", [25, 25, 25, 50]),
        ("kind\t<of>4/2\nkind of\t3", "kind of kind man", [0, 25, 0, 25]),
        ("like\t3\n(did not) like\t4\n(not) like\t2", "did not like, not like", [0, 20, 0, 20]),
        ("we\t1\n(1) like*\t2", "we liked it liked", [25, 25, 0, 0]),
        ("kind\t2\nkind (of)\t4", "kind of kind man", [0, 25, 0, 25]),
    ],
)
def test_matching(liwc, entries, text, percent):
    assert liwc(HEADER + entries).encode([text])[0].tolist() == percent


def test_phrases_and_conditions_stay_inside_a_text(liwc):
    rows = liwc(HEADER + "kind of\t1\n(we) like\t2\nso\t<kind>3").encode(["so", "kind", "of we", "like"])
    assert not rows.any()


def plain_percentages(entries, words):
    def fits(term, start):
        found = words[start : start + len(term)]
        return len(found) == len(term) and all(
            word.startswith(part[:-1]) if part.endswith("*") else word == part
            for part, word in zip(term, found, strict=True)
        )

    def strength(term):
        return len(term), sum("*" not in part for part in term), len("".join(term))

    counts, start = np.zeros(4), 0
    while start < len(words):
        term = max((term for term in entries if fits(term, start)), key=strength, default=())
        counts[entries.get(term, [])] += len(term)
        start += len(term) or 1
    return 100 * counts / max(len(words), 1)


@pytest.mark.parametrize("seed", range(10))
def test_equals_a_plain_reference_on_random_dictionaries(liwc, seed):
    rng = random.Random(seed)

    def word(star=""):
        return "".join(rng.choices("ab", k=rng.randint(1, 3))) + rng.choice(["", star])

    entries = {tuple(word("*") for _ in range(rng.randint(1, 3))): rng.sample(range(4), 2) for _ in range(30)}
    lines = [
        " ".join(term) + "".join(f"\t{column + 1}" for column in columns) for term, columns in entries.items()
    ]
    texts = [[word() for _ in range(rng.randrange(12))] for _ in range(40)]
    ours = liwc(HEADER + "\n".join(lines)).encode([" ".join(words) for words in texts])
    np.testing.assert_allclose(ours, [plain_percentages(entries, words) for words in texts], rtol=1e-6)


@pytest.mark.parametrize(
    "content",
    [
        DIC,
        DIC.encode("utf-8-sig"),
        DIC.encode("utf-16"),
        DIC.replace("\n", "\r\n\r\n"),
        DIC.replace("\n", "\t\t\r"),
        DIC.replace("\t", "\t\t"),
        DIC.replace("\t", " "),
        DIC.replace("2\t3", "02 003 2"),
        DIC.replace("2\tliking", "\t\t2\tliking"),
        "My words, version 2\n" + DIC,
        DICX,
        DICX.encode("utf-8-sig"),
        DICX.replace("DicTerm", '"Entry"').replace("X", "x"),
        DICX.replace(",", ";").replace("X", "1,0"),
        DICX.replace(",", "\t"),
        DICX.replace(",", ", "),
        "My words,,,,\n\n" + DICX.replace("\n", ",\r\n,,,,\r\n"),
    ],
)
def test_a_dictionary_reads_the_same_however_it_was_saved(liwc, content):
    featurizer = liwc(content)
    assert featurizer.feature_names() == ["pronoun", "liking", "filler", "hedge"]
    assert featurizer.encode(["We kind of loved caf\u00e9"])[0].tolist() == [20, 40, 20, 40]


def test_another_encoding_has_to_be_named(liwc):
    with pytest.raises(TgnError, match="--lexicon-encoding"):
        liwc(DIC.encode("cp1252")).feature_names()
    assert liwc(DIC.encode("cp1252"), lexicon_encoding="cp1252").encode(["caf\u00e9"])[0, 1] == 100
    with pytest.raises(TgnError, match="klingon is unknown"):
        liwc(DIC, lexicon_encoding="klingon").feature_names()


def test_dicx_weights(liwc):
    rows = liwc('DicTerm,tone\ngood,2.5\nbad,-1\n"(not) good",-2\n').encode(["good good bad so", "not good"])
    assert rows.tolist() == [[100], [-100]]


def test_categories_of_one_name_stay_apart(liwc):
    assert liwc("%\n1\tother\n2\tother\n%\nx\t2").feature_names() == ["other_1", "other_2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "we\t1\nus\t9\nlike\t(7)2\n(8) so\t1", "'9' on line 8, '7' on line 9, '8' on line 10"),
        ("%\n1\tpronoun\nwe\t1", "line 3 should be a category"),
        (HEADER, "no term has a category"),
        (HEADER + "we;1;2", "no term has a category"),
        ("DicTerm,tone\ngood,very", "line 2 has 'very'"),
        ("DicTerm,tone\ngood,nan", "line 2 has 'nan'"),
        ("DicTerm,tone\nwell, then,X", "line 2 has a value with no term or no category"),
        ("Filename,Segment,WC,Analytic\na.txt,1,20,3.5", "--features liwc-results"),
        ("", "not a LIWC dictionary"),
        (random.Random(0).randbytes(500), "encrypted or binary"),
    ],
)
def test_a_bad_dictionary_is_explained(liwc, content, message):
    with pytest.raises(TgnError, match=message):
        liwc(content).identity()


def test_a_missing_dictionary_is_explained(tmp_path):
    with pytest.raises(TgnError, match=r"--lexicon.*--features empath"):
        Liwc().identity()
    with pytest.raises(TgnError, match="is not a file"):
        Liwc(lexicon=tmp_path).identity()


def test_an_edited_dictionary_changes_the_identity_and_the_scores(liwc):
    first = liwc(HEADER + "we\t1")
    identity, row = first.identity(), first.encode(["we"])
    second = liwc(HEADER + "we\t2")
    assert second.identity() != identity
    assert (row.argmax(), second.encode(["we"]).argmax()) == (0, 1)
