import pytest

from tests.models.research.comparison.chats import OPENERS, REPLIES


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """The folder of an untrained BERT that knows the words of the invented chats."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("bert")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *OPENERS, *REPLIES]
    (folder / "vocab.txt").write_text("\n".join(words))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(words), initializer_range=0.2, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)
