"""The comparison of Jiang et al. 2021, §3. Nothing here is on the bot's path."""

TITLES = {
    "ff": "FF",
    "bilstm": "BiLSTM",
    "bert": "BERT",
    "e2e": "E2E",
    "ptrnet": "PtrNet",
    "unbraid": "Unbraid",
    "pause": "Pause rule",
}
"""The methods, by the names that the command line takes."""

SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
