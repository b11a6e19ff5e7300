"""Invented, interleaved chats: the bad cases of Jiang et al. (2021, §5), and the habits of modern rooms.

Each line is the true thread, the seconds since the line before, and the message.
"""

from models.link.linker import Linker
from models.message import Message
from models.threader import thread_log
from tests.models.link.chats import assert_threaded_as_written, written


def test_direct_answer(model):
    assert_threaded_as_written(
        model,
        """
        A +0 priya: How do I list the files that a Debian package installed?
        B +200 tomasz: My nginx returns 502 for every request since this morning, any idea why?
        A +90 olga: dpkg -L followed by the package name lists its files
        B +60 kenji: A 502 from nginx means the upstream is down, check that your app is running
        A +40 priya: perfect, thanks
        """,
    )


def test_clarifying_answer(model):
    assert_threaded_as_written(
        model,
        """
        A +0 priya: Is there a way to make my docker builds faster? Each one reinstalls all dependencies.
        A +120 olga: Copy the lock file and install first, so that the layer is cached
        B +100 tomasz: Hi all, does anyone know how to rename a branch in git?
        A +30 priya: So I copy the rest of the source after that?
        B +20 kenji: git branch -m renames a branch
        A +25 olga: Yes, exactly
        B +30 tomasz: thanks!
        """,
    )


def test_clarifying_question(model):
    assert_threaded_as_written(
        model,
        """
        A +0 priya: My wifi stopped working after the last kernel update, can anyone help?
        A +60 olga: Which card do you have?
        B +40 tomasz: Hello, how can I convert a PDF into PNG images from the command line?
        A +20 priya: It is a Broadcom 4360
        B +30 kenji: pdftoppm -png converts each page of a PDF
        A +30 olga: Then reinstall the dkms driver and reboot
        """,
    )


def test_related_subjects_without_a_common_word(model):
    opening = """
        A +0 priya: Which database would you pick for storing lots of JSON documents?
        B +300 tomasz: Can someone recommend a quiet laptop with good battery life?
    """
    assert_threaded_as_written(
        model, opening + "A +400 olga: mongodb, or postgres if you also need sql queries"
    )
    assert_threaded_as_written(
        model, opening + "B +400 olga: a thinkpad or a macbook air, mine lasts ten hours"
    )


def test_one_pair_of_people_changes_topic(model):
    assert_threaded_as_written(
        model,
        """
        A +0 priya: How do I undo my last git commit without losing the changes?
        A +200 olga: git reset --soft HEAD~1 keeps them staged
        A +60 priya: That worked, thank you!
        B +900 priya: Another question: does anyone know how to center a div vertically with flexbox in CSS?
        B +100 olga: Set align-items: center on the parent
        B +50 priya: Great, thanks again
        """,
    )


def test_a_vague_remark_goes_to_ones_usual_partner(model):
    def parent_of_remark(partner):
        lines = []
        for subject in ("rust lifetimes", "docker networking", "vim macros", "postgres indexes"):
            for asker in ("priya", "tomasz"):
                helper = "olga" if asker == partner else "kenji"
                lines += [
                    f"- +3000 {asker}: Does anyone know a good guide to {subject}?",
                    f"- +60 {helper}: {asker}: the official manual is good",
                    f"- +30 {asker}: {helper}: thanks",
                ]
        lines += [
            "- +9000 priya: Should I give up on learning angular?",
            "- +5 tomasz: Should I stop using my old printer?",
            "- +40 olga: haha no, don't",
        ]
        placements = list(thread_log(model, written("\n".join(lines))[0]))
        return placements[-1].thread == placements[-2].thread, placements[-1].confidence

    def chance_of_tomasz(partner):
        to_tomasz, confidence = parent_of_remark(partner)
        return confidence if to_tomasz else 1 - confidence

    assert chance_of_tomasz("tomasz") > chance_of_tomasz("priya")


def after_hours_and_a_hundred_messages(answer):
    lines = ["- +0 priya: How do I rotate the signing keys of a wireguard tunnel without dropping its peers?"]
    for turn in range(30):
        asker = f"guest{turn}x"
        lines += [
            f"- +400 {asker}: Why does my python script number {turn} print nothing?",
            f"- +40 kenji: {asker}: can you paste it?",
            f"- +40 {asker}: kenji: never mind, I forgot to call the function",
            f"- +20 kenji: {asker}: happens to everyone",
        ]
    return written("\n".join([*lines, f"- +600 olga: {answer}"]))[0]


def test_a_late_answer_that_names_the_asker_finds_its_question(model):
    messages = after_hours_and_a_hundred_messages("priya: add the new one as a second peer first")
    assert list(thread_log(model, messages))[-1].parent == "0"


def test_a_late_answer_that_names_nobody_ranks_its_question_first(model):
    """Whether it then links to it or starts a thread is a close call."""
    *earlier, answer = after_hours_and_a_hundred_messages(
        "To rotate the wireguard keys, add the new one as a second peer of the tunnel first"
    )
    linker = Linker(model.encoder, model.network)

    def receive(message):
        return linker.receive(message, model.negotiator.read(message.text).probabilities)

    for placed in thread_log(model, earlier):
        linker.append(receive(placed.message), placed.thread, placed.parent)
    features = linker.features(receive(answer))
    chances = model.network.probabilities(features, linker.window.projections[features.rows])
    assert features.rows[chances[:-1].argmax()] == 0


def test_a_burst_with_code_and_an_image_is_one_question(model):
    assert_threaded_as_written(
        model,
        r"""
        A +0 priya: I need some help with cargo
        A +6 priya: my build fails
        A +9 priya: ```\nerror: linker `cc` not found\n```
        A +12 priya: screenshot.png
        B +500 tomasz: Does anyone know whether the meetup videos will be published?
        A +60 olga: > error: linker `cc` not found\n\nInstall build-essential
        B +90 kenji: The videos are at https://example.org/meetup
        """,
    )


def test_a_noisy_bot_stays_out_of_the_conversation(model):
    report = "- +{} herald: [widgets] pull request #{} merged into main https://example.org/widgets/pull/{}"
    lines = [report.format(700, number, number) for number in range(10)]
    lines += [
        "- +900 priya: How do I run a single test with pytest?",
        report.format(30, 10, 10),
        report.format(10, 11, 11),
        "- +40 olga: Pass -k and part of the test's name",
        report.format(15, 12, 12),
        "- +20 priya: thanks, that works",
    ]
    placements = list(thread_log(model, written("\n".join(lines))[0]))
    people = {placed.thread for placed in placements if placed.message.sender != "herald"}
    assert len(people) == 1
    assert people.isdisjoint(placed.thread for placed in placements if placed.message.sender == "herald")


def test_a_pill_leads_to_its_person(model):
    messages = [
        Message("1", 0, "@p:example.org", "How do I resize a partition?", name="Priya Nair"),
        Message("2", 200, "@t:example.org", "Why is my sound crackling?", name="Tomasz Lis"),
        Message("3", 260, "@o:example.org", "Priya Nair: which version?", mentions=("@p:example.org",)),
    ]
    assert [placed.parent for placed in thread_log(model, messages)] == [None, None, "1"]


def test_another_language_threads_by_structure(model):
    assert_threaded_as_written(
        model,
        """
        A +0 lena: Привет всем! Как настроить nginx, чтобы он отдавал статические файлы?
        A +120 boris: lena: добавь блок location с директивой root
        B +2000 timur: Кто-нибудь знает, почему pip не видит установленный пакет numpy?
        A +60 lena: boris: спасибо, заработало
        B +90 galya: timur: скорее всего, у тебя другое окружение
        B +40 timur: точно, спасибо
        """,
    )
