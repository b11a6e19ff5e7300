"""Writes a model folder: a base model's files, perhaps with a room's own link network."""

import tempfile
from pathlib import Path

from models.errors import UnbraidError
from models.link.network import Network
from models.model import FILES, LINK_FILE, SHIPPED
from models.summary.network import FILES as SUMMARY_FILES


def write_model(out: Path, base: Path | None, network: Network) -> None:
    """All files are written before any is replaced, so a full disk harms no model that is there."""
    # A folder without summary weights uses the shipped ones, so those are not copied.
    own_summary = [file for file in SUMMARY_FILES if base and (base / file).exists()]
    base = base or SHIPPED
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out) as name:
            draft = Path(name)
            for file in (*FILES, *own_summary):
                (draft / file).write_bytes((base / file).read_bytes())
            network.save(draft / LINK_FILE)
            for path in list(draft.iterdir()):
                path.replace(out / path.name)
    except OSError as error:
        raise UnbraidError(f"Cannot write a model to {out}: {error}. Name another folder.") from error
