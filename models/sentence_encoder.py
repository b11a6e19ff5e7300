"""Runs networks on ONNX Runtime, each on the thread that calls it."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from models.errors import UnbraidError

Floats = NDArray[np.float32]
TOKENIZER_KEY = "tokenizer"
"""The entry of an encoder's ONNX metadata that holds its tokenizer, as JSON."""


class OnnxNetwork:
    """An ONNX file that opens on first use. Threads may share it, and it survives forking and pickling."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __reduce__(self) -> tuple[type["OnnxNetwork"], tuple[Path]]:
        return type(self), (self.path,)

    @cached_property
    def _session(self) -> Any:
        # Imported here, so that commands that run no network start sooner and use less memory.
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # With one thread, the session starts none of its own, and sums are always rounded alike.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        try:
            return onnxruntime.InferenceSession(os.fspath(self.path), options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise UnbraidError(f"Cannot use {self.path} ({error}). Train it again or remove it.") from error

    def metadata(self, key: str) -> str:
        entries: Mapping[str, str] = self._session.get_modelmeta().custom_metadata_map
        if key not in entries:
            raise UnbraidError(f"Cannot use {self.path} (it has no {key}). Train it again or remove it.")
        return entries[key]

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> list[Floats]:
        outputs: list[Floats] = self._session.run(None, inputs)
        return outputs


class SentenceEncoder(OnnxNetwork):
    """A transformer that takes `tokens` of shape (1, length), and gives a vector for each token."""

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_str(self.metadata(TOKENIZER_KEY))

    def token_vectors(self, tokens: Sequence[int]) -> Floats:
        """Takes one text, since quantisation makes each result in a batch depend on the others."""
        vectors: Floats = self.run({"tokens": np.array([tokens], np.int64)})[0][0]
        return vectors
