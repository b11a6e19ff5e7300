"""Retrains the link network without each remedy, and without each Gitter room. Needs the extra `train`.

python -m benchmarks.ablation DATA

The word vectors, the moves and the examples are shared by all runs; only the network is fitted again.
"""

import os

from bot.history.readers import read_log
from models.research.training import synthetic_rooms

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean

from models.link.encoder import words_of
from models.model import Model
from models.research.evaluation.placements import judge
from models.research.evaluation.scores import Scores, decisions
from models.research.labels import LABELS
from models.research.labels.threads import read_corpora, read_labelled, read_pointer_labels
from models.research.progress import silently
from models.research.training.link_network import Settings
from models.research.training.links import prepare_lessons
from models.threader import thread_log

WHOLE = Settings()
WITHOUT = {
    "interaction patterns": replace(WHOLE, without=r"pattern\.|gives|asks|acknowledges|opens_asking"),
    "contextual similarity": replace(WHOLE, without="cosine|alike", widths=(1, *WHOLE.widths[1:])),
    "topic change": replace(
        WHOLE,
        without=r"(thread\w*|_last|peak)\.(alike|cosine|\w*overlap|thanks|acknowledges)|to_anyone|_thanks",
    ),
    "relationships": replace(WHOLE, without="partner|exchange|answers_me|i_answered|^by_speaker.names"),
}


def cases_of(log, encoder):
    """For each labelled message, the bad cases that it could fall into."""
    threads, met, cases = defaultdict(list), set(), {}

    def telling(message):
        return encoder.encode(words_of(message.text)).rarities.keys()

    for place, message in enumerate(log.messages):
        if message.id not in log.threads:
            continue
        earlier = threads[log.threads[message.id]]
        people = {other.sender for other in earlier}
        joins = bool(earlier) and message.sender not in people
        lately = {other.sender for other in log.messages[max(place - 3, 0) : place]}
        holds = {
            "all": True,
            "early turn": 0 < len(earlier) <= 3 and earlier[-1].sender != message.sender,
            "no common word": joins and all(telling(message).isdisjoint(telling(o)) for o in earlier[-3:]),
            "new topic": not earlier and message.sender in lately,
            "old partner": joins and (message.sender, earlier[0].sender) in met,
        }
        cases[message.id] = [case for case, held in holds.items() if held]
        met.update(pair for other in people for pair in ((other, message.sender), (message.sender, other)))
        earlier.append(message)
    return cases


def measured(model, sets, cases):
    figures, wrong, seen = {}, Counter(), Counter()
    for name, logs in sets.items():
        decided = [decisions(thread_log(model, log.messages)) for log in logs]
        values = Scores(logs, decided).values
        if name in ("ubuntu/dev", "zulip"):
            figures |= {f"{name} {key}": 100 * values[key] for key in ("one_to_one", "exact_f")}
        for log, said in zip(logs, decided, strict=True):
            for each in judge(log, said):
                seen.update(cases[log.name].get(each.id, ()))
                wrong.update(() if each.right else cases[log.name].get(each.id, ()))
    return figures | {f"wrong % {case} (of {seen[case]})": 100 * wrong[case] / seen[case] for case in seen}


def report(title, runs):
    print(title, {key: round(mean(run[key] for run in runs), 1) for key in sorted(runs[0])}, flush=True)


def main(data):
    model, corpora = Model.load(), read_corpora(data, read_log)
    sets = {name: read_labelled(data / name, read_log) for name in ("ubuntu/dev", "irc-other", "zulip")}
    sets["held out"] = read_pointer_labels(LABELS / "threads-held-out.jsonl", data, read_log)
    sets = {name: [without_unlabelled_end(log) for log in logs] for name, logs in sets.items()}
    cases = {log.name: cases_of(log, model.encoder) for logs in sets.values() for log in logs}
    training_sets = prepare_lessons(corpora, model.encoder, model.negotiator, 0, silently)

    def retrained(settings=WHOLE, left_out=()):
        kept = [each for each in training_sets if each.name not in left_out]
        return replace(model, network=learn(kept, settings, 0, silently))

    rooms = []
    for room in corpora.sampled:
        placements = thread_log(retrained(left_out={room.name}), room.messages)
        values = Scores([room], [decisions(placements)]).values
        rooms.append({key: 100 * values[key] for key in ("f1", "dld")})
        report(f"Gitter, leaving out {room.name}:", rooms[-1:])
    report("Gitter, leaving each room out:", rooms)
    report("The shipped model:", [measured(model, sets, cases)])
    for remedy, settings in WITHOUT.items():
        report(f"Without {remedy}:", [measured(retrained(settings), sets, cases)])
    report("Without synthetic rooms:", [measured(retrained(left_out={synthetic_rooms.NAME}), sets, cases)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
