import pickle
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers

from pipeline.features.bert import MULTILINGUAL_BERT, Bert
from pipeline.features.encoder import token_batches
from tests.twitter.fake_x import WORDS
from tgn_core.support.errors import TgnError

ODD_TEXTS = [
    "",
    " ",
    "[SEP] [PAD]",
    "雨が降っています ☔",
    "¿Dónde está el café?",
    "\x00\u200b",
    "@nasa #launch 🚀",
]


def invented_texts(count):
    chance = random.Random(0)
    return [" ".join(chance.choices(WORDS, k=chance.randint(1, 80))) for _ in range(count)] + ODD_TEXTS


def one_at_a_time(model, texts, pooling="mean", limit=64, loader=transformers.AutoModel):
    tokenizer, network = transformers.AutoTokenizer.from_pretrained(model), loader.from_pretrained(model)
    with torch.no_grad():
        options = {"max_length": limit, "return_tensors": "pt", "return_token_type_ids": False}
        inputs = [tokenizer(text, truncation=True, **options) for text in texts]
        states = [network(**tokens).last_hidden_state[0] for tokens in inputs]
    return np.stack([state.mean(0) if pooling == "mean" else state[0] for state in states])


def worst_cosine(a, b):
    return ((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min()


@pytest.fixture
def copy(tiny_encoder, tmp_path):
    return shutil.copytree(tiny_encoder, tmp_path / "copy")


@pytest.mark.parametrize(("pooling", "max_tokens"), [("mean", 512), ("first", 512), ("mean", 9)])
def test_batches_equal_plain_transformers(tiny_encoder, pooling, max_tokens):
    texts, bert = (
        invented_texts(60),
        Bert(model=str(tiny_encoder), pooling=pooling, max_tokens=max_tokens, device="cpu"),
    )
    vectors = pickle.loads(pickle.dumps(bert)).encode(texts)
    assert vectors.dtype == np.float32 and vectors.shape == (len(texts), len(bert.feature_names()))
    np.testing.assert_allclose(
        vectors, one_at_a_time(tiny_encoder, texts, pooling, min(64, max_tokens)), atol=1e-4
    )
    assert bert.encode([]).shape == (0, 16)


@pytest.mark.parametrize(
    ("device", "cosine"),
    [
        ("cpu", 0.9999),
        pytest.param("cuda", 0.999, marks=pytest.mark.cuda),
    ],
)
def test_multilingual_bert_equals_plain_transformers(device, cosine):
    texts, bert = invented_texts(3), Bert(device=device)
    try:
        bert.identity()
    except TgnError:
        pytest.skip("the model hub is out of reach")
    assert bert.identity()["precision"] == {"cpu": "float32", "cuda": "float16"}[device]
    assert len(bert.identity()["model"].partition("@")[2]) == 40 and len(bert.feature_names()) == 768
    assert worst_cosine(bert.encode(texts), one_at_a_time(MULTILINGUAL_BERT, texts, limit=512)) > cosine


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_half_precision_is_close(tiny_encoder, precision):
    texts = invented_texts(10)
    vectors = Bert(model=str(tiny_encoder), precision=precision).encode(texts)
    exact = one_at_a_time(tiny_encoder, texts)
    assert (
        vectors.dtype == np.float32
        and worst_cosine(vectors, exact) > 0.99
        and abs(vectors - exact).max() > 1e-4
    )


@pytest.mark.parametrize(
    ("kind", "sizes", "loader"),
    [
        ("distilbert", {"dim": 8, "n_layers": 1, "n_heads": 2, "hidden_dim": 8}, "AutoModel"),
        ("t5", {"d_model": 8, "num_layers": 1, "num_heads": 2, "d_ff": 8, "d_kv": 4}, "T5EncoderModel"),
    ],
)
def test_other_encoders(copy, kind, sizes, loader):
    config = transformers.AutoConfig.for_model(kind, vocab_size=100, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(copy)
    texts = invented_texts(10)
    expected = one_at_a_time(copy, texts, limit=512, loader=getattr(transformers, loader))
    np.testing.assert_allclose(Bert(model=str(copy), device="cpu").encode(texts), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["roberta", "xlm-roberta", "mpnet"])
def test_encoders_like_roberta_take_two_tokens_fewer_than_their_positions(copy, kind):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.AutoConfig.for_model(kind, vocab_size=100, max_position_embeddings=34, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(copy)
    texts = invented_texts(10)
    expected = one_at_a_time(copy, texts, limit=32)
    np.testing.assert_allclose(Bert(model=str(copy), device="cpu").encode(texts), expected, atol=1e-4)


def test_identity_follows_what_changes_the_values(tiny_encoder, copy):
    base = Bert(model=str(copy), device="cpu")
    before, vectors = base.identity(), base.encode(["rain"])
    assert Bert(model=str(tiny_encoder), precision="float32").identity() == before
    for change in ({"pooling": "first"}, {"precision": "bfloat16"}, {"max_tokens": 9}):
        assert Bert(model=str(copy), device="cpu", **change).identity() != before
    transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(copy)).save_pretrained(copy)
    assert base.identity() != before and not np.allclose(base.encode(["rain"]), vectors)


@pytest.mark.parametrize("seed", range(5))
def test_batches_hold_each_text_once_within_the_budget(seed):
    lengths = np.random.default_rng(seed).integers(0, 120, 300)
    batches = list(token_batches(lengths.tolist(), 100))
    assert sorted(row for rows in batches for row in rows) == np.flatnonzero(lengths).tolist()
    assert all(len(rows) == 1 or len(rows) * lengths[rows].max() <= 100 for rows in batches)
    assert sum(len(rows) * lengths[rows].max() for rows in batches) < 1.02 * lengths.sum()


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("config.json", "has no config.json"),
        ("*.safetensors", "Cannot load"),
        ("[tv]o*", "no vocabulary|Cannot load"),
    ],
)
def test_an_incomplete_folder_is_refused(copy, lost, message):
    for path in copy.glob(lost):
        path.unlink()
    with pytest.raises(TgnError, match=message):
        Bert(model=str(copy)).encode(["rain"])


def test_missing_weights_are_not_made_up(copy):
    transformers.AutoConfig.from_pretrained(copy, num_hidden_layers=3).save_pretrained(copy)
    with pytest.raises(TgnError, match=r"no weights for encoder\.layer\.2"):
        Bert(model=str(copy)).encode(["rain"])


def test_overflow_names_the_fix(copy):
    model = transformers.AutoModel.from_pretrained(copy)
    model.encoder.layer[0].intermediate.dense.weight.data *= 1e5
    model.save_pretrained(copy)
    with pytest.raises(TgnError, match="--precision float32"):
        Bert(model=str(copy), precision="float16").encode(["rain"])


def test_a_mistyped_folder_and_a_missing_extra(tiny_encoder, monkeypatch):
    with pytest.raises(TgnError, match=r"Cannot load the encoder \./no/such/folder"):
        Bert(model="./no/such/folder").identity()
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(TgnError, match=r'pip install "\.\[bert\]"'):
        Bert(model=str(tiny_encoder)).feature_names()


def test_importing_loads_no_heavy_library():
    code = "import sys, pipeline.features.bert, pipeline.cli.collect; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "pipeline.features.bert" in loaded and not {"torch", "transformers", "tweepy"} & set(loaded)
