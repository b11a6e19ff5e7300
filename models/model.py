"""A folder of weights, loaded and checked."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from models.errors import UnbraidError
from models.hindsight.network import HindsightNetwork
from models.hindsight.revising import Chooser
from models.link.encoder import Encoder
from models.link.network import Network
from models.negotiation.negotiator import FILE as NEGOTIATION_FILE
from models.negotiation.negotiator import Negotiator

SHIPPED = Path(__file__).parent / "weights"
TOKENIZER_FILE = "tokenizer.json"
TEXT_FILE = "text.safetensors"
LINK_FILE = "link.safetensors"
HINDSIGHT_FILE = "hindsight.safetensors"
FILES = (TOKENIZER_FILE, TEXT_FILE, LINK_FILE, NEGOTIATION_FILE)


@dataclass(frozen=True)
class Model:
    """All that threading needs. It holds no room's state, so every room shares one."""

    encoder: Encoder
    network: Network
    negotiator: Negotiator
    version: str
    """A digest of the weights, stored with each link and rating."""
    hindsight: Chooser | None = None
    """A folder from before version 0.4.0 has no second pass."""

    @classmethod
    def load(cls, folder: Path | None = None) -> "Model":
        folder = folder or SHIPPED
        try:
            digest = hashlib.sha256()
            for name in FILES:
                digest.update((folder / name).read_bytes())
            network, hindsight = Network.load(folder / LINK_FILE), None
            if (path := folder / HINDSIGHT_FILE).exists():
                digest.update(path.read_bytes())
                hindsight = HindsightNetwork.load(path)
            version = digest.hexdigest()[:12]
            return cls(load_encoder(folder), network, Negotiator.load(folder), version, hindsight)
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise UnbraidError(
                f"{folder} holds no usable model ({error}). Name a folder that `unbraid train` wrote."
            ) from error


def load_encoder(folder: Path) -> Encoder:
    return Encoder(
        Tokenizer.from_buffer((folder / TOKENIZER_FILE).read_bytes()), load_file(folder / TEXT_FILE)
    )
