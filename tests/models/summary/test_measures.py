from models.research.evaluation.summaries import summary_scores
from models.research.labels.summaries import LabelledThread, Labels
from models.summary import Analysis, State, summarise


def test_two_labellings_are_scored_together_and_alone(chat):
    given = chat("ada: how?", "bo: so", "cy: or in this way")

    def case(labellings, answers, confidence):
        analysis = Analysis(State.ANSWERED, False, "0", tuple((each,) for each in answers), confidence)
        labelled = LabelledThread("room", [each.message for each in given], labellings)
        return labelled, summarise(given, analysis)

    first, second = (Labels(State.ANSWERED, ("0",), (answer,)) for answer in "12")
    unanswered = Labels(State.UNANSWERED, ("0",))
    cases = [
        case((first, second), "2", 0.9),
        case((first, first), "21", 0.6),
        case((first, first), "", None),
        case((unanswered, unanswered), "1", 0.85),
        case((first, unanswered), "1", 0.3),
    ]
    expected = {
        "Answer": (1, 3),
        "Answer, among those shown": (2, 3),
        "Answer, by the first reply": (3, 3),
        "Answer, by the longest reply": (1, 3),
        '"Answered by" is true': (1, 2),
        '"Answered by" is said': (1, 3),
        "State": (2, 4),
        "  unanswered: precision": (0, 1),
        "  unanswered: recall": (0, 1),
        "Answer, by the first labelling alone": (1, 4),
        "State, by the second labelling alone": (2, 5),
        "The labellings agree on the state": (4, 5),
        "One labelling lists the other's best answer": (4, 6),
    }
    scores = summary_scores(*zip(*cases, strict=True))
    assert {name: scores[name] for name in expected} == expected
