"""Exports search's encoder. Run it as `python -m models.research.training.search_encoder FILE`."""

import sys
from pathlib import Path

from models.research.training.summary_network import PRETRAINED, BertEncoder, export_encoder, plain_tokenizer
from models.search.encoder import MAX_TOKENS

if __name__ == "__main__":
    encoder = BertEncoder(PRETRAINED)
    positions = encoder.embeddings.position_embeddings
    positions.weight.data = positions.weight.data[:MAX_TOKENS].clone()
    export_encoder(encoder, plain_tokenizer(PRETRAINED), Path(sys.argv[1]))
