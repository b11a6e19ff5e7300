"""The example config that `unbraid init` fills in, and shell completion."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.cli import init, unbraid
from bot.core.config import load_config


def test_the_installed_example_is_the_one_in_the_repository():
    printed = CliRunner().invoke(unbraid, ["init", "--example"]).stdout
    assert printed == (Path(__file__).parents[3] / "config.example.toml").read_text()


@settings(max_examples=40)
@given(st.text(st.characters(codec="utf-8") | st.sampled_from('"\\\n\x7f#')))
def test_any_text_is_written_as_it_is_and_only_in_its_own_section(text):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "new/config.toml")
        init.write_config(file, {"storage": {"url": f"<{text}>"}})
        config = load_config(file, use_environment=False)
    assert (config.storage.url, config.llm.url) == (f"<{text}>", None)


@pytest.mark.slow
def test_bash_completes_commands_and_choices(tmp_path):
    (tmp_path / "unbraid").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m bot "$@"\n')
    (tmp_path / "unbraid").chmod(0o700)
    script = """
        eval "$(unbraid completion bash)"
        COMP_WORDS=(unbraid ba) COMP_CWORD=1; _unbraid_completion unbraid
        COMP_WORDS=(unbraid account login --method o) COMP_CWORD=4; _unbraid_completion unbraid
        echo "${COMPREPLY[*]}"
    """
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    result = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)
    assert result.stdout == "backfill backup oauth\n"
