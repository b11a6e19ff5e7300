import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from safetensors.numpy import load_file, save_file

from models.message import Message
from models.model import SHIPPED
from models.negotiation.authority import Authority, authorities
from models.negotiation.negotiator import FILE, Negotiator
from models.negotiation.sequencer import BLOCK, constrained
from models.threader import thread_log
from tests.models.negotiation.chats import PHRASES, assert_well_formed, chat, chats, coded, sequenced


@pytest.mark.parametrize(
    "lines",
    [
        ("ana: how do I list open ports?", "ben: use ss -ltnp", "ana: thanks!"),
        ("ana: my build fails with a linker error", "ben: try installing libssl-dev", "ana: thank you"),
        ("ana: Wie installiere ich das Paket?", "ben: Mit pip install foo.", "ana: Danke!"),
    ],
)
def test_a_question_its_answer_and_thanks_are_one_sequence(model, lines):
    assert coded(sequenced(model.negotiator, chat(*lines))) == [[("K2", 1)], [("K1", 1)], [("f", 1)]]


@pytest.mark.parametrize(
    "reply",
    [
        "ah, that explains it",
        "ok, I will try that",
        "yeah, that makes sense to me",
        "ben: good point, I had not thought of that",
        "Oh nice, that is exactly what I was looking for",
    ],
)
def test_an_acknowledgement_in_many_words_is_feedback(model, reply):
    messages = chat(
        "ana: why is my disk full?", "ben: docker keeps old images, so prune them", f"ana: {reply}"
    )
    assert coded(sequenced(model.negotiator, messages))[-1] == [("f", 1)]


@pytest.mark.parametrize("reply", ["yes", "yeah, I rebooted twice", "yep, version 12"])
def test_assent_that_answers_a_question_is_information(model, reply):
    messages = chat("ana: why is my disk full?", "ben: did you upgrade and reboot?", f"ana: {reply}")
    assert coded(sequenced(model.negotiator, messages))[-1] == [("K1", 2)]


@pytest.mark.parametrize(
    "question", ["which version do you have", "can you paste the log", "你用的是哪个版本？"]
)
def test_a_question_needs_no_ascii_question_mark(model, question):
    messages = chat("ana: why does my build fail?", f"ben: {question}")
    assert coded(sequenced(model.negotiator, messages))[-1] == [("K2", 2)]


@settings(max_examples=30)
@given(chats())
def test_a_full_width_question_mark_changes_no_thread_and_no_move(model, messages):
    def ending_in(mark):
        log = [replace(each, text=each.text.partition("?")[0].strip() + f" now{mark}") for each in messages]
        return [(each.thread, each.confidence, each.sentences) for each in thread_log(model, log)]

    assert ending_in("？") == ending_in("?")


def test_context_and_code_are_part_of_the_request(model):
    asked = chat("ana: Hi all. I upgraded and now pip is broken.\n```\nImportError\n```\nAny ideas?")
    assert coded(sequenced(model.negotiator, asked)) == [[("o", 1), ("K2", 1), ("K2", 1), ("K2", 1)]]


def test_a_clarifying_question_is_a_sequence_of_its_own(model):
    messages = chat("ana: why does my build fail?", "ben: which compiler do you use?", "ana: gcc 12")
    assert coded(sequenced(model.negotiator, messages)) == [[("K2", 1)], [("K2", 2)], [("K1", 2)]]


@pytest.mark.parametrize(
    "answer", ["found it, you can use ss -ltnp for that", "nvm, figured it out", "Solved: ss -ltnp does it"]
)
def test_a_self_answer_opens_a_sequence(model, answer):
    messages = chat("ana: how do I list open ports?", f"ana: {answer}")
    assert coded(sequenced(model.negotiator, messages)) == [[("K2", 1)], [("K1", 2)]]


def test_a_sequence_closes_after_the_horizon(model):
    question, answer = chat("ana: how do I list open ports?", "ben: use ss -ltnp")
    late = replace(answer, time=model.negotiator.in_thread.horizon + 1)
    assert [placed.sentences[0].sequence for placed in sequenced(model.negotiator, [question, late])] == [
        1,
        2,
    ]


@pytest.mark.parametrize("text", ["", " \n", "Why?", "One. Two? Three!"])
def test_a_scored_text_has_a_distribution_for_each_sentence(model, text):
    scored = model.negotiator.read(text)
    assert scored.probabilities.shape == (len(text.split()), 4)
    assert scored.probabilities.dtype == np.float32
    assert np.allclose(scored.probabilities.sum(1), 1)


@settings(max_examples=60)
@given(chats())
def test_no_output_breaks_a_constraint(model, messages):
    assert_well_formed(sequenced(model.negotiator, messages))
    assert_well_formed(thread_log(model, messages))


@settings(max_examples=30)
@given(chats())
def test_deciding_the_end_again_changes_nothing(model, messages):
    thread, start = sequenced(model.negotiator, messages), len(messages) // 2
    opened = sum(sentence.opens for placed in thread[:start] for sentence in placed.sentences)
    assert model.negotiator.resequence(thread, start, opened + 1) == thread[start:]


def test_an_erased_question_takes_its_sequence_with_it(model):
    thread = sequenced(
        model.negotiator, chat("ana: how do I list ports?", "ben: use ss -ltnp", "ana: thanks!")
    )
    again = model.negotiator.resequence([thread[0].with_text(""), *thread[1:]], 0, 7)
    assert [[s.sequence for s in placed.sentences] for placed in again] == [[], [7], [7]]
    assert_well_formed(again)


def test_hundreds_of_sentences_make_only_three_joint_problems(model):
    sizes = []

    def recording(problem):
        sizes.append(len(problem.moves))
        return constrained(problem)

    long = Message("long", 60, "ben", " ".join(PHRASES * 50))
    thread = sequenced(replace(model.negotiator, decode=recording), [*chat("ana: why does it fail?"), long])
    assert len(thread[1].sentences) == 450
    assert [size for size in sizes if size > 1] == [BLOCK] * 3
    assert_well_formed(thread)


def test_authoritativeness_is_the_share_of_information_given(model):
    lines = (
        "ana: how do I list ports?",
        "ben: use ss -ltnp",
        "ana: thanks!",
        "ben: does that work?",
        "cem: lol",
    )
    found = authorities(sequenced(model.negotiator, chat(*lines)))
    assert found == {"ana": Authority(gives=0, asks=1), "ben": Authority(gives=1, asks=1)}
    assert [person.authoritativeness for person in found.values()] == [0, 0.5]


def test_weights_of_another_format_are_refused(tmp_path):
    save_file(load_file(SHIPPED / FILE) | {"format": np.array([99])}, tmp_path / FILE)
    with pytest.raises(ValueError, match="format"):
        Negotiator.load(tmp_path)


def test_serving_imports_no_solver_and_no_trainer():
    code = "import sys, models.research.two_pass; print({'pulp', 'scipy', 'sklearn'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
