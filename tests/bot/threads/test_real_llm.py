"""llama.cpp's own server with a very small model. It shows that they work together, and nothing more.

It runs where `llama-server` is on the PATH, and downloads SmolLM2-135M-Instruct (270 MB) from Hugging Face.
"""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from bot.cli.demo.processes import free_port, wait_until
from bot.core.config import Llm
from bot.replies.llm_server import LlmFailed, ask_llm
from models.message import Message
from models.research.labels.summaries import as_one_thread
from models.summary import Summariser, summarise

pytestmark = [
    pytest.mark.server,
    pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp"),
]
CHATS = [
    ["How do I rotate the logs every night?", "Run logrotate from a cron job.", "That worked, thanks!"],
    ["Why does pip say that the wheel is not supported?", "Upgrade pip first.", "I will try that."],
    ["Version 2.0 of the installer is out.", "Congratulations!"],
    ["Is there a way to skip one test?", "Mark it with pytest.mark.skip."],
]
_LAYER = {
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{each}_proj": f"attn_{each}" for each in "qkv"},
    **{f"mlp.{each}_proj": f"ffn_{each}" for each in ("gate", "up", "down")},
}


def write_gguf(target):
    """The model in llama.cpp's format, which its publisher does not offer for this size."""
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file

    folder = Path(
        snapshot_download(
            "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "model.safetensors"]
        )
    )
    config, words = (json.loads((folder / f"{name}.json").read_text()) for name in ("config", "tokenizer"))
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    file, special = gguf.GGUFWriter(target, "llama"), {each["id"] for each in words["added_tokens"]}
    file.add_block_count(config["num_hidden_layers"])
    file.add_context_length(config["max_position_embeddings"])
    file.add_embedding_length(config["hidden_size"])
    file.add_feed_forward_length(config["intermediate_size"])
    file.add_head_count(heads["attn_q"])
    file.add_head_count_kv(heads["attn_k"])
    file.add_layer_norm_rms_eps(config["rms_norm_eps"])
    file.add_rope_freq_base(config["rope_theta"])
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list(tokens := sorted(words["model"]["vocab"], key=words["model"]["vocab"].get))
    file.add_token_types([3 if number in special else 1 for number in range(len(tokens))])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(file)
    for name, tensor in load_file(folder / "model.safetensors").items():
        _, first, *rest, _ = name.split(".")
        part = (
            _LAYER[".".join(rest[1:])] if rest else "token_embd" if first == "embed_tokens" else "output_norm"
        )
        if part in heads:
            # llama.cpp pairs the rows for its rotary embedding in another order.
            tensor = tensor.reshape(heads[part], 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        values = (tensor.half() if tensor.ndim > 1 else tensor.float()).numpy()
        file.add_tensor(f"blk.{rest[0]}.{part}.weight" if rest else f"{part}.weight", values)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


async def test_a_real_server_gives_replies_that_are_accepted(tmp_path):
    write_gguf(tmp_path / "model.gguf")
    port, log, summariser, accepted = free_port(), tmp_path / "log", Summariser.load(), 0
    command = [
        "llama-server",
        "-m",
        tmp_path / "model.gguf",
        "--port",
        str(port),
        "--api-key",
        "key",
        "-t",
        "1",
    ]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            wait_until(lambda: "listening on" in log.read_text(), "llama.cpp")
            config = Llm(url=f"http://127.0.0.1:{port}/v1", model="small", api_key="key")
            for chat in CHATS:
                thread = as_one_thread([Message(str(n), n, "ab"[n % 2], text) for n, text in enumerate(chat)])
                built_in = summariser.analyse(thread)
                try:
                    summary = summarise(thread, (await ask_llm(config, thread, built_in, 80))[0])
                except LlmFailed as error:
                    assert "does not fit" in str(error)
                else:
                    accepted += 1
                    assert all(each.message.text in chat for each in summary.answers)
            with pytest.raises(LlmFailed, match="HTTP 401"):
                await ask_llm(Llm(url=config.url, model="small"), thread, built_in, 80)
        finally:
            server.kill()
    assert accepted
