import os
import pickle
import subprocess
import sys

import numpy as np

from models.model import SHIPPED
from models.sentence_encoder import SentenceEncoder
from models.summary.network import ENCODER_FILE

PROGRAM = """
import sys
from pathlib import Path
from models.sentence_encoder import SentenceEncoder
SentenceEncoder(Path(sys.argv[1])).token_vectors([101, 102])
"""


def test_the_runtimes_telemetry_is_off(tmp_path):
    """With telemetry on, ONNX Runtime writes a device id and a queue of events into these folders."""
    environment = os.environ | dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME"), str(tmp_path))
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    command = [sys.executable, "-c", PROGRAM, SHIPPED / ENCODER_FILE]
    subprocess.run(command, env=environment, cwd=SHIPPED.parents[1], check=True)
    assert list(tmp_path.iterdir()) == []


def test_an_open_encoder_can_be_pickled():
    encoder = SentenceEncoder(SHIPPED / ENCODER_FILE)
    tokens = encoder.tokenizer.encode("rotate the logs").ids
    vectors = encoder.token_vectors(tokens)
    assert vectors.shape == (len(tokens), 384)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(encoder)).token_vectors(tokens), vectors)
