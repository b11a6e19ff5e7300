import pytest

from models.link.names import Names
from models.message import Message

GITTER = "@octavia-5a1b2c3d4e5f60718293a4b5:gitter.im"
SPEAKERS = [
    Message("1", 0, "@kowalczyk:example.org", "", name="Marta Kowalczyk"),
    Message("2", 0, GITTER, ""),
    Message("3", 0, "Tbrisket_", ""),
    Message("4", 0, "help", ""),
    Message("5", 0, "zvonimir[m]", ""),
    Message("6", 0, "@w:example.org", "", name="Will Ito"),
    Message("8", 0, "@al:example.org", "", name="Ada Lovelace 🌸"),
]


def named(model, text, since=0, **fields):
    names = Names(model.encoder)
    for position, message in enumerate(SPEAKERS):
        names.note(message, position)
    found = names.addressees(Message("7", 0, fields.pop("sender", "me"), text, **fields), since)
    return [(sender, text[start:end]) for sender, start, end in found]


@pytest.mark.parametrize(
    ("text", "sender", "span"),
    [
        ("Marta Kowalczyk: try again", "@kowalczyk:example.org", "Marta Kowalczyk"),
        ("thanks @Marta Kowalczyk !", "@kowalczyk:example.org", "@Marta Kowalczyk"),
        ("marta, try again", "@kowalczyk:example.org", "marta"),
        ("ask @kowalczyk:example.org about it", "@kowalczyk:example.org", "@kowalczyk:example.org"),
        ("@octavia did it work?", GITTER, "@octavia"),
        ("that is right tbrisket", "Tbrisket_", "tbrisket"),
        ("tbris: which one?", "Tbrisket_", "tbris"),
        ("zvonimir: yes", "zvonimir[m]", "zvonimir"),
        ("zvonimir[m]: yes", "zvonimir[m]", "zvonimir[m]"),
        ("help: which one?", "help", "help"),
        ("I agree with Will Ito", "@w:example.org", "Will Ito"),
        ("@Ada Lovelace try again", "@al:example.org", "@Ada Lovelace"),
        ("@Ada Lovelace 🌸 try again", "@al:example.org", "@Ada Lovelace 🌸"),
    ],
)
def test_people_are_found_as_they_are_called(model, text, sender, span):
    assert named(model, text) == [(sender, span)]


@pytest.mark.parametrize("text", ["can anyone help me", "help me please", "it will work", "nobody: here"])
def test_everyday_words_name_nobody(model, text):
    assert named(model, text) == []


def test_a_pill_counts_even_where_its_text_is_unknown(model):
    assert named(model, "Boss: look", mentions=("@quiet:example.org",)) == [("@quiet:example.org", "")]


def test_nobody_addresses_themselves(model):
    assert named(model, "tbrisket: note to self", sender="Tbrisket_") == []


def test_someone_who_left_the_window_is_forgotten(model):
    assert named(model, "marta: still there?", since=1) == []
