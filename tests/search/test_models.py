"""Finding, loading and running models."""

import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError
from starlette.responses import Response

from tests.search.office import names, office
from tests.servers.serving import Served
from toolsift.base.errors import ModelError
from toolsift.catalog import snapshot_of
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search.models import files as files_module
from toolsift.search.models.choice import chosen, load_embedder
from toolsift.search.models.files import (
    BUILT_IN,
    ENGLISH,
    MULTILINGUAL,
    PINNED,
    find_model,
    hub_cache,
)
from toolsift.search.models.local import LocalEmbedder, Network
from toolsift.search.models.transformer import _gelu
from toolsift.search.models.tuning import TUNING, tuning_between, with_tuning
from toolsift.search.offline import build_index

SAFETENSORS = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["Refund an order", "Get the weather forecast for a city, by the hour or by the day."]


def files_of(name):
    return find_model(str(name), lambda: None, lambda: None)


def copy_of(name, folder, **settings):
    """A model's folder, linked, with some of its JSON files replaced."""
    source = files_of(name)
    (folder / "1_Pooling").mkdir(parents=True)
    for path in (source.weights, source.folder / "tokenizer.json", source.folder / "config.json"):
        (folder / path.name).symlink_to(path)
    for file, content in settings.items():
        (folder / f"{file}.json").write_text(json.dumps(content))
    return folder


def test_numpy_and_onnx_runtime_agree():
    by_numpy, by_onnx = (
        LocalEmbedder(files_of(name)).embed(TEXTS, query=False) for name in (SAFETENSORS, ENGLISH)
    )
    # The ONNX file's weights are rounded to eight bits.
    assert (by_numpy * by_onnx).sum(axis=1).min() > 0.98


def test_the_built_in_model_is_not_the_published_one_and_files_its_vectors_apart():
    tuned, published = (
        load_embedder(n, SearchSettings(), lambda: None) for n in (BUILT_IN, ENGLISH)
    )
    alike = (tuned.embed(TEXTS, query=False) * published.embed(TEXTS, query=False)).sum(axis=1)
    assert 0.5 < alike.min() <= alike.max() < 0.97
    assert tuned.name != published.name
    assert TUNING.stat().st_size < 10_000_000


@pytest.mark.parametrize("size", [1, 2**20, 2**21 + 5])
def test_a_tuning_gives_the_tuned_file_exactly_and_only_from_the_published_one(tmp_path, size):
    chance = np.random.default_rng(size)
    before = chance.integers(256, size=size, dtype=np.uint8)
    after = (before + (chance.random(size) < 0.01).astype(np.uint8)).tobytes()
    published, tuning = tmp_path / "model.onnx", tmp_path / "tuning.bin"
    tuning.write_bytes(tuning_between(before.tobytes(), after))
    published.write_bytes(before.tobytes())
    assert with_tuning(published, tuning) == after
    published.write_bytes(before[: size // 2].tobytes())
    with pytest.raises(ModelError, match="not the file that was published"):
        with_tuning(published, tuning)


def test_gelu_is_close_to_its_definition():
    points = np.linspace(-30, 30, 6001, dtype=np.float32)
    exact = [x * (1 + math.erf(x / math.sqrt(2))) / 2 for x in points.tolist()]
    assert np.abs(_gelu(points) - exact).max() < 1e-4


def test_a_folders_pooling_and_prefixes_are_honoured(tmp_path):
    stated = {
        "1_Pooling/config": {"pooling_mode_cls_token": True},
        "config_sentence_transformers": {"prompts": {"query": "ask: ", "document": "tool: "}},
    }
    files = files_of(copy_of(ENGLISH, tmp_path, **stated))
    embedder, network = LocalEmbedder(files), Network(files)
    for query, prefix in ((True, "ask: "), (False, "tool: ")):
        first_token = network.run(f"{prefix}refund")[1][0]
        expected = first_token / np.linalg.norm(first_token)
        assert np.allclose(embedder.embed(["refund"], query=query)[0], expected, atol=1e-5)


def test_a_model_whose_scores_are_all_high_still_says_that_nothing_fits(vectors):
    tools = office()
    index = build_index(
        tools.only(tools.tools[-4:]), SearchSettings(model="intfloat/e5-small-v2"), vectors
    )
    assert names(index, "will it rain tomorrow?")[0] == "sky__get_forecast"
    assert not index.search(["play some jazz"], limit=1).fits


def test_the_reranker_adjusts_the_leaders(vectors, hybrid):
    settings = SearchSettings(reranker="cross-encoder/ms-marco-MiniLM-L6-v2")
    query = ["where is my package"]
    plain, reranked = (
        i.search(query, limit=1)[0] for i in (hybrid, build_index(office(), settings, vectors))
    )
    assert reranked.name == "shop__whereabouts"
    assert reranked.confidence > plain.confidence


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "does not exist"),
        ({}, "needs a tokenizer.json"),
        ({"model.onnx": "x"}, "not be loaded"),
    ],
)
def test_an_unusable_folder_is_reported_once_and_leaves_words(tmp_path, caplog, content, said):
    folder = tmp_path / "model"
    if content is not None:
        folder.mkdir()
        for file, text in content.items():
            (folder / file).write_text(text)
            (folder / "tokenizer.json").symlink_to(files_of(ENGLISH).folder / "tokenizer.json")
    for _ in range(2):
        index = build_index(office(), SearchSettings(model=str(folder)))
        assert names(index, "weather")[0] == "sky__get_forecast"
    assert caplog.text.count(said) == 1


@pytest.mark.parametrize("cached", [True, False])
def test_the_hub_is_asked_only_for_a_missing_model(tmp_path, cached):
    files_of(ENGLISH)
    tools, asked = office(), []
    (tmp_path / "tools.json").write_text(json.dumps(snapshot_of(tools.only(tools.tools[-2:]))))

    async def hub(scope, receive, send):
        if scope["type"] == "http":
            asked.append(scope["path"])
            await Response(status_code=503)(scope, receive, send)

    with Served(lambda origin: hub) as served:
        empty = {} if cached else {"HF_HUB_CACHE": str(tmp_path / "empty")}
        run = subprocess.run(
            [
                sys.executable,
                "-m",
                "toolsift",
                "search",
                "weather",
                "--catalog",
                "tools.json",
                "--json",
            ],
            env={**os.environ, "HF_ENDPOINT": served.origin, "NO_PROXY": "127.0.0.1", **empty},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=True,
        )
    assert json.loads(run.stdout)["hits"][0]["name"] == "sky__get_forecast"
    assert (bool(asked), run.stderr.count("by words alone")) == (
        (False, 0) if cached else (True, 1)
    )
    assert all(path.endswith(f"/revision/{PINNED[ENGLISH][0]}") for path in asked)


def test_no_query_starts_a_download(tmp_path, monkeypatch, caplog, vectors):
    english = files_of(ENGLISH).folder.parents[1]
    (tmp_path / english.name).symlink_to(english)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(files_module, "_fetch", lambda name, _: fetched.append(name))
    fetched, index = [], build_index(office(), SearchSettings(), vectors)
    assert names(index, "vai chover amanhã?")[0] == "sky__get_forecast"
    assert "search.multilingual" not in caplog.text
    for _ in range(2):
        index.search(["查询天气"], limit=1)
    assert (fetched, hub_cache()) == ([], tmp_path)
    assert caplog.text.count(f"search.multilingual: {MULTILINGUAL}") == 1


def test_telemetry_is_off_before_any_library_loads():
    script = (
        "import os, sys, toolsift.search.models; assert 'onnxruntime' not in sys.modules; "
        "from huggingface_hub.constants import HF_HUB_DISABLE_TELEMETRY as off; "
        "print(off, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    unset = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    said = subprocess.check_output([sys.executable, "-c", script], env=unset, text=True)
    assert said.split() == ["True", "1"]


def test_a_truncated_tokenizer_is_named(tmp_path, caplog):
    tokenizer = copy_of(ENGLISH, tmp_path) / "tokenizer.json"
    start = tokenizer.read_bytes()[:5000]
    tokenizer.unlink()
    tokenizer.write_bytes(start)
    build_index(office(), SearchSettings(model=str(tmp_path)))
    assert f"{tokenizer} could not be loaded" in caplog.text


def test_which_models_are_chosen(monkeypatch):
    def models(**stated):
        settings = chosen(SearchSettings(**stated))
        return settings.model, settings.multilingual, settings.reranker

    assert models() == (BUILT_IN, None, None)
    assert models(multilingual=MULTILINGUAL) == (BUILT_IN, MULTILINGUAL, None)
    assert models(model="mine") == ("mine", None, None)
    assert models(model=False, reranker="mine") == (None, None, None)
    monkeypatch.setenv("TOOLSIFT_MODEL", "None")
    assert models(model="mine") == (None, None, None)


@pytest.mark.parametrize(
    "stated", [{"base_url": "http://127.0.0.1"}, {"base_url": "x", "model": "m"}]
)
def test_half_an_endpoint_is_refused(stated):
    with pytest.raises(ValidationError, match="base_url"):
        SearchSettings(**stated)
