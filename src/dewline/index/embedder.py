"""Runs a sentence-embedding model: a transformer, or a static table. Needs the extra `semantic`."""

import json
import re
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dewline.errors import DewlineError

type Vector = NDArray[np.float32]
type TokenEncoder = Callable[[NDArray[np.int64]], NDArray[np.float32]]  # a row for each token ID

MAX_TOKENS = 512
# In order of preference: 8-bit weights run several times as fast.
_MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_STATIC_MODEL_FILE = "model.safetensors"
_TOKENIZER_FILE, _ARCHITECTURE_FILE = "tokenizer.json", "config.json"
# Optional files of the Sentence Transformers layout.
_CONFIG_FILES = (
    "1_Pooling/config.json",
    "config_sentence_transformers.json",
    "sentence_bert_config.json",
)
# The E5 family requires these prefixes, but states them only in its model cards.
_E5_PROMPTS = {"query": "query: ", "passage": "passage: "}
# Each query is unrelated to each passage.
_CALIBRATION_QUERIES = ("cheap flights", "how do I train a puppy", "xqzv blorf", "mortgage rates")
_CALIBRATION_PASSAGES = (
    "The compiler reports an error when a variable is used before it is assigned.",
    "Simmer the lentils for twenty minutes, then stir in the lemon juice and parsley.",
    "The council voted on Tuesday to close the old bridge until the repairs are complete.",
    "Glaciers retreat when the summer melt exceeds the snow that fell during the winter.",
)


class Embedder:
    """Embeds text with `model`: a directory, or the name of a model on Hugging Face."""

    def __init__(self, model: str) -> None:
        try:
            import tokenizers  # type: ignore[import-untyped,import-not-found,unused-ignore]
        except ImportError:
            raise DewlineError(
                "semantic_model needs Python 3.14 and an extra: pip install 'dewline[semantic]'"
            ) from None
        try:
            directory = resolve_model_directory(model)
            model_file = _select_model_file(directory, lambda name: (directory / name).exists())
            self._encode_tokens = _load_encoder(directory / model_file)
            tokenizer = tokenizers.Tokenizer.from_file(str(directory / _TOKENIZER_FILE))
            pooling, prompts, length = (_read_config(directory / name) for name in _CONFIG_FILES)
        except Exception as error:  # The three libraries share no narrower class.
            raise DewlineError(f"semantic_model {model!r} cannot be loaded: {error}") from None
        max_length = min(length.get("max_seq_length") or MAX_TOKENS, MAX_TOKENS)
        tokenizer.truncation = tokenizers.Truncation(max_length=max_length)
        tokenizer.padding = None
        self._tokenizer = tokenizer.compile()
        self._pooled_tokens = _select_pooled_tokens(pooling)
        is_e5 = re.search(r"\be5\b", Path(model).name.lower())
        prefixes = prompts.get("prompts") or (_E5_PROMPTS if is_e5 else {})
        self._query_prefix: str = prefixes.get("query", "")
        self._passage_prefix: str = prefixes.get("passage") or prefixes.get("document", "")

    def embed_query(self, text: str) -> Vector:
        return self._embed_text(self._query_prefix + text)

    def embed_passage(self, text: str) -> Vector:
        return self._embed_text(self._passage_prefix + text)

    @cached_property
    def baseline_cosine(self) -> float:
        """The mean cosine of unrelated texts: near 0 for MiniLM, and 0.7 for E5."""
        queries = np.array([self.embed_query(text) for text in _CALIBRATION_QUERIES])
        passages = np.array([self.embed_passage(text) for text in _CALIBRATION_PASSAGES])
        return float((queries @ passages.T).mean())

    def _embed_text(self, text: str) -> Vector:
        """Return the unit vector of `text`."""
        ids = np.array(self._tokenizer.encode(text).ids, np.int64)
        vector: Vector = self._encode_tokens(ids)[self._pooled_tokens].mean(axis=0)
        vector /= np.linalg.norm(vector)
        return vector


def resolve_model_directory(model: str) -> Path:
    """Return the directory that holds `model`, downloading the files that are not cached."""
    if (directory := Path(model).expanduser()).is_dir():
        return directory
    import huggingface_hub  # type: ignore[import-untyped,import-not-found,unused-ignore]

    # The tokenizer is downloaded last, so the hub is not contacted again once it is cached.
    path = huggingface_hub.try_to_load_from_cache(model, _TOKENIZER_FILE)
    if not isinstance(path, str):
        names = set(huggingface_hub.list_repo_files(model))
        directory = Path(huggingface_hub.hf_hub_download(model, _ARCHITECTURE_FILE)).parent
        model_file = _select_model_file(directory, names.__contains__)
        for name in (model_file, *names.intersection(_CONFIG_FILES)):
            huggingface_hub.hf_hub_download(model, name)
        path = huggingface_hub.hf_hub_download(model, _TOKENIZER_FILE)
    return Path(path).parent


def _load_encoder(path: Path) -> TokenEncoder:
    if path.name == _STATIC_MODEL_FILE:
        table = import_module("safetensors.numpy").load_file(path)["embeddings"]
        return lambda ids: np.asarray(table[ids], np.float32)
    onnxruntime = import_module("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The crawl needs the other cores.
    session = onnxruntime.InferenceSession(path, options)
    names = [model_input.name for model_input in session.get_inputs()]

    def encode_tokens(ids: NDArray[np.int64]) -> NDArray[np.float32]:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
        return np.asarray(session.run(None, {name: inputs[name][None] for name in names})[0][0])

    return encode_tokens


def _select_model_file(directory: Path, exists: Callable[[str], bool]) -> str:
    if _read_config(directory / _ARCHITECTURE_FILE).get("model_type") == "model2vec":
        return _STATIC_MODEL_FILE
    if name := next(filter(exists, _MODEL_FILES), None):
        return name
    raise DewlineError(f"it has none of the files {', '.join(_MODEL_FILES)}")


def _read_config(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _select_pooled_tokens(pooling: dict[str, Any]) -> slice:
    """Return the tokens whose mean is the embedding, according to the `pooling` config."""
    if pooling.get("pooling_mode_cls_token"):
        return slice(0, 1)
    return slice(-1, None) if pooling.get("pooling_mode_lasttoken") else slice(None)
