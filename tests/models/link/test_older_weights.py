"""Model folders that know fewer features, such as those that version 0.2.0 wrote."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save, save_file

from models.errors import UnbraidError
from models.hindsight.network import HindsightNetwork
from models.link.features import CONTEXT_NAMES, PAIR_NAMES
from models.link.network import Network
from models.model import FILES, LINK_FILE, SHIPPED, Model
from models.negotiation.negotiator import FILE as NEGOTIATION_FILE
from models.threader import thread_log
from tests.models.link.chats import busy_room

OLD_FEATURES = (Path(__file__).parent / "features-0.2.0.txt").read_text().split()
OLD_CUES = 31
NAMES = {"pairs": PAIR_NAMES, "context": CONTEXT_NAMES}


def new_rows(key):
    return [row for row, name in enumerate(NAMES[key]) if name not in OLD_FEATURES]


def in_the_old_format(arrays, features=OLD_FEATURES):
    narrow = {key: np.delete(arrays[key], new_rows(key), 0) for key in NAMES}
    header = str({"format": "unbraid-link-1", "features": " ".join(features)})
    return save(arrays | narrow, {"unbraid": header})


def without_new_features(model):
    arrays = {key: array.copy() for key, array in model.network.arrays.items()}
    for key in NAMES:
        assert arrays[key][new_rows(key)].any()
        arrays[key][new_rows(key)] = 0
    return replace(model, network=Network(arrays), hindsight=None)


def links(model):
    return [(each.thread, each.parent, each.confidence) for each in thread_log(model, busy_room(250, seed=1))]


def test_every_old_feature_still_exists():
    assert set(OLD_FEATURES) <= {*PAIR_NAMES, *CONTEXT_NAMES}


def test_an_old_folder_threads_with_the_features_that_it_names(model, tmp_path):
    for name in FILES:
        shutil.copyfile(SHIPPED / name, tmp_path / name)
    (tmp_path / LINK_FILE).write_bytes(in_the_old_format(dict(model.network.arrays)))
    moves = load_file(SHIPPED / NEGOTIATION_FILE)
    narrow = {key: moves[key][:, :OLD_CUES].copy() for key in moves if key.endswith(".sentence.weights")}
    save_file(moves | narrow, tmp_path / NEGOTIATION_FILE)

    assert links(Model.load(tmp_path)) == links(without_new_features(model)) != links(model)


def test_the_second_pass_gives_a_trait_that_was_added_since_no_weight(model, tmp_path):
    arrays, path = dict(model.hindsight.arrays), tmp_path / "hindsight"
    known, unused = arrays["signals"][:-1], np.zeros_like(arrays["signals"][-1:])
    save_file(arrays | {"signals": known}, path)
    expected = HindsightNetwork(arrays | {"signals": np.concatenate((known, unused))})
    loaded = HindsightNetwork.load(path)
    assert links(replace(model, hindsight=loaded)) == links(replace(model, hindsight=expected))

    save_file(arrays | {"signals": np.concatenate((arrays["signals"], unused))}, path)
    with pytest.raises(ValueError, match="other features"):
        HindsightNetwork.load(path)


def test_a_feature_from_a_later_version_is_refused(model, tmp_path):
    stored = in_the_old_format(dict(model.network.arrays), [*OLD_FEATURES[:-1], "room.unheard_of"])
    (tmp_path / LINK_FILE).write_bytes(stored)
    with pytest.raises(UnbraidError, match="other features"):
        Network.load(tmp_path / LINK_FILE)


@pytest.mark.parametrize("data", [b"", b"not weights at all", save({"pairs": np.zeros(1, np.float32)})])
def test_other_bytes_are_refused(data, tmp_path):
    (tmp_path / LINK_FILE).write_bytes(data)
    with pytest.raises(UnbraidError):
        Network.load(tmp_path / LINK_FILE)
