"""Exports search's encoder. Run it as `python -m models.research.training.search_encoder FILE`."""

import sys
from pathlib import Path

from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer

from models.research.training.summary_network import Encoder, export_encoder
from models.search.encoder import MAX_TOKENS

PRETRAINED = "sentence-transformers/all-MiniLM-L6-v2"


def export_search_encoder(path: Path, pretrained: str = PRETRAINED) -> None:
    tokenizer = Tokenizer.from_str(AutoTokenizer.from_pretrained(pretrained).backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    encoder = Encoder(AutoModel.from_pretrained(pretrained))
    positions = encoder.embeddings.position_embeddings
    positions.weight.data = positions.weight.data[:MAX_TOKENS].clone()
    export_encoder(encoder, tokenizer, path)


if __name__ == "__main__":
    export_search_encoder(Path(sys.argv[1]))
