"""Stock phrases of help rooms, and what each one signals."""

import re
from collections.abc import Sequence
from enum import StrEnum


class Cue(StrEnum):
    GREETING = "greeting"
    CALL = "call"
    """Asks for attention or for leave to ask."""
    ASKS = "asks"
    WANTS = "wants"
    TROUBLE = "trouble"
    SHOWS = "shows"
    """Shares news or work."""
    THANKS = "thanks"
    WORKS = "works"
    FOUND = "found"
    """The speaker solved it alone."""
    NOTICES = "notices"
    """The speaker has learned something, which may or may not be the answer."""
    ACCEPTS = "accepts"
    FAILS = "fails"
    STILL = "still"
    """A failure, unless the message also reports success."""
    WILL_TRY = "will_try"
    BUT = "but"
    ADVISES = "advises"
    SUGGESTS = "suggests"
    """Advice in the form of a question."""
    EXPLAINS = "explains"
    VERDICT = "verdict"
    PROBES = "probes"
    """Asks the asker for more."""
    SHRUGS = "shrugs"
    MANNERS = "manners"
    """Tells the asker how to behave, or makes small talk."""
    INVITES = "invites"
    """Tells the asker to go on and ask, or how to."""
    REFERS = "refers"
    """Sends the asker elsewhere."""
    OFFERS = "offers"
    """Promises help, which is yet to come."""
    SHARES_TROUBLE = "shares_trouble"
    ASIDE = "aside"


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PHRASES = {
    Cue.GREETING: """hi, hii, hello, hey, heya, hiya, howdy, yo, greetings, good morning, good evening,
        good afternoon, good night, welcome, hola, hallo, bonjour, salut, olá, привет, здравствуйте, 你好""",
    Cue.CALL: """anyone here, anybody here, anyone around, anyone online, anyone there, anyone on,
        someone help, anyone help, anybody help, somebody help, help me, help please, need help,
        need some help, any help, a question, quick question, noob question, can i ask, any ideas,
        any idea, any suggestions, any thoughts, a problem, in advance, please help, someone online""",
    Cue.ASKS: """how do, how can, how to, how would, how should, how does, how come, how i, is there,
        are there, is it, what is, whats, what are, what does, what do, why is, why does, why do,
        where can, where is, where do, can i, can you, can somebody, can anybody, can anyone, any one,
        anybody know, any way, curious, can someone, could someone, does anyone, anyone know, has anyone,
        do i, should i, which, wondering, как, почему, подскажите""",
    Cue.WANTS: """trying to, i want, need, i need, i would like, id like, looking for, looking to,
        i wanna, need to, want to know""",
    Cue.TROUBLE: """error, errors, problem, problems, issue, trouble, fails, failed, failing, crash,
        crashes, exception, stuck, cant, cannot, unable, wont, doesnt, isnt, not working, broken,
        freezes, wrong""",
    Cue.SHOWS: """just finished, finished my, check out, check it, released, announcing, fyi,
        interesting, you think, feedback, heads up, published""",
    Cue.THANKS: """thanks, thank, thx, thanx, thnx, thnks, thnk, tnx, thks, ty, tyvm, thankyou, cheers,
        much appreciated, appreciate it, спасибо, спс, благодарю, danke, merci, gracias, obrigado,
        obrigada, grazie, dzięki, bedankt, 谢谢, ありがとう, 🙏""",
    Cue.WORKS: """ok this works, okay this works, ah this works, yes this works, this one works,
        fixed indeed, seems to fix, seems to resolve, seems to solve, resolved it, no more errors,
        error is gone, errors are gone, problem is gone, went away, that works, that worked, this worked,
        it worked, works now, now works, now it works, worked for me, worked perfectly, worked great,
        worked like, works great, works perfectly, works like a, works fine now, working now, now working,
        now its working, now it is working, to work now, fine now, did the trick, does the trick,
        that did it, that does it, that was it, that was the, that helped, fixed it, fixes it, fixed now,
        that fixed, this fixed, that fixes, is fixed, its fixed, solved, solves, is resolved, that resolved,
        seems to work, seemed to work, did work, appears to work, works fine thanks, all good, all is good,
        what i needed, what i need, what i was looking, what i was after, exactly what i, заработало,
        помогло, получилось, теперь работает, funktioniert jetzt, jetzt gehts, ya funciona, funcionó,
        funcionou, ça marche""",
    Cue.FOUND: """found out how, found out why, here is a solution, here is the solution,
        heres the solution, heres a solution, my solution was, final solution, was due to, was caused by,
        the culprit, the trick was, the trick is, i had forgotten, ended up just, worked around,
        what made it work, nvm, nevermind, never mind, figured it, i figured out, ive figured, found it,
        found the problem, found the issue, found the answer, found the solution, found a solution,
        found a way, found a workaround, i fixed it, i fixed this, i fixed that, i fixed the problem,
        i fixed my, ive fixed it, i resolved, resolved the, got it working, got it to work,
        got it sorted, turns out, turned out, the problem was, the issue was, the solution was,
        the solution is, the fix was, the answer is, was the answer, my own question, ended up using,
        after fixing, nm, figured out my, figured out the, figured out what, have solved,
        got the answer, got a workaround, got it figured, sorted now, solved by, fixed by, fixed my,
        correct solution, all i needed, my workaround, current workaround,
        managed to fix, managed to solve, for posterity, note to self,
        разобрался, разобралась""",
    Cue.NOTICES: """it works, this works, works, worked, it working, its working, is working, i found,
        found a, found an, found the, i managed, my mistake, my bad, my fault, i forgot, i missed, ended up,
        in the end, was able to, i got it, came up with, realized, realised, looks like, seems, apparently,
        solution, workaround, update, you can, i can use, for now, success, fixed, duh, was wrong, had to,
        managed to, i implemented, работает, funktioniert, funciona""",
    Cue.ACCEPTS: """makes sense, make sense now, got it, gotcha, i see, i get, i understand, ah, ahh, aha,
        oh, great, awesome, cool, nice, excellent, brilliant, amazing, neat, sweet, exactly, perfect,
        looking good, looks great, thats it, youre right, you are right, you were right, good to know,
        good point, that explains, that helps, this helps, helpful, indeed, of course, 👍, 🎉, понял""",
    Cue.FAILS: """still fails, still failing, still get, still getting, still not, still no,
        still doesnt, still cant, still wont, still the, still broken, still crashes, still same,
        it fails, same error, same problem, same result, same issue, same thing, no luck, no change,
        no effect, no difference, no dice, no joy, doesnt seem, already tried, i tried that,
        ive tried that, tried it already, not what i, nothing happens, nothing changed, another error,
        new error, different error, now i get, now it says, unfortunately, thanks anyway, thanks though,
        for trying, не работает, не помогло, не получилось, всё равно, все равно, funktioniert nicht,
        no funciona, não funciona, persists, broke again, fails again, back again""",
    Cue.STILL: "still",
    Cue.WILL_TRY: """ill try, will try, ill check, will check, ill look, will look, ill give, will give,
        ill take a, will take a, ill have a, will have a, ill test, will test, ill see, let me, lemme,
        going to try, gonna try, checking, trying it, trying that, report back, let you know, попробую""",
    Cue.BUT: "but, however, though, although, except, но",
    Cue.ADVISES: """try, use, using, run, install, add, set, put, change, remove, check, you can,
        you could, u can, you need, u need, you should, you have to, you must, you might, you may,
        you want, youll, you just, make sure, look at, have a look, see, recommend, suggest, instead,
        just, something like, like this, for example, here is, heres, there is, theres, попробуй,
        попробуйте""",
    Cue.SUGGESTS: """you tried, u tried, you try, u try, you considered, you looked, you checked,
        you seen, you read, did you, did u, what if, why not, why dont, how about, what about, work if,
        help if, happens if, maybe, perhaps, cant you, couldnt you, you just, you use a, пробовал""",
    Cue.EXPLAINS: """because, means, the reason, the problem is, the issue is, thats why, by default,
        sounds like, looks like, probably, i think, i believe, afaik, iirc, depends, should work,
        should be, will""",
    Cue.VERDICT: "yes, yeah, yep, yup, no, nope, sure, correct, да, нет",
    Cue.PROBES: """do you mean, you mean, what version, which version, what os, are you trying, you trying,
        what error, what exactly, can you paste, can you share, can you show, can you post, pastebin, paste,
        more details, more specific, elaborate, rephrase, clarify, what do you, please provide,
        can you provide, could you provide, more info, more information, more detail, details, more context,
        what kind of, you share, your code, are you using, are you running, are you on""",
    Cue.SHRUGS: """no idea, dont know, not sure, dunno, idk, never used, havent used, never tried, sorry,
        same here, me too, cant help, no clue, no experience, no expert, beyond me, no use to, good luck,
        good question, let me look, one sec, hang on""",
    Cue.MANNERS: """your question, please dont, np, no problem, english, repeat, patience, this channel,
        hahah, hahaha, lmao, rofl, xd, youre welcome, no worries, glad, lol, haha, hehe, offtopic,
        off topic""",
    Cue.INVITES: """just ask, dont ask, ask your, ask away, repeat your, go ahead, whats up, ask to ask,
        ask the question, ask a question, post your question, need help with, your question is,
        the real problem, what do you need, whats the question, tell your problem, whats the problem,
        whats the issue, show some code, show your code, share your code, post your code, more specific,
        pm me, msg me""",
    Cue.REFERS: """ask in, asking in, ask on, asking on, ask them, ask there, ask over, better place,
        wrong channel, wrong room, this room, support channel, google it, try google, try googling,
        just google, rtfm, private message""",
    Cue.OFFERS: """let me, lemme, gimme a, give me a, one sec, a sec, one moment, a minute, hold on,
        ill have a, ill take a, ill look, ill check, i will check, i will look, i will take a,
        i will have a, looking into, ill send, ill paste, i can help, can try to help,
        feel free to, dm me, pm me, get back to you""",
    Cue.SHARES_TROUBLE: """same here, me too, same issue, same problem, similar issue, similar problem,
        wondering the same, also like to know, like to know too, also interested""",
    Cue.ASIDE: "also, btw, by the way, anyway, another, otherwise, alternatively, fwiw, too",
}

_BY_FIRST_WORD: dict[str, list[tuple[list[str], Cue]]] = {}
for _cue, _phrases in _PHRASES.items():
    for _phrase in map(str.split, _phrases.split(",")):
        _BY_FIRST_WORD.setdefault(_phrase[0], []).append((_phrase, _cue))

_WORD = re.compile(r"谢谢|ありがとう|\w+|[👍🎉🙏]")
_NEGATIONS = word_set(
    """not didnt doesnt dont isnt hasnt wont cant cannot couldnt nothing neither none never"""
)
_UNREAL = _NEGATIONS | word_set(
    """wasnt havent if whether hope hopefully until wish once maybe before be how не"""
)
"""Words after which "it works" or "I found" is no report of success."""
_SUCCEEDING = word_set(
    """work works worked working help helps helped helpful fix fixed fixes solve solved solves resolve
    resolved"""
)
_MUSING = word_set("sure curious wondering wonder learning new think")
"""After "still", these tell of no failure."""
_REPORTS = (Cue.WORKS, Cue.FOUND, Cue.NOTICES)
_REACH = 4

FUNCTION_WORDS = word_set(
    """hi hello hey help question questions thanks sorry a about above actually after again all already
    also am an and another any anybody anyone anything are arent as at basically be because been before
    being below between both but by can cannot cant could couldnt currently d did didnt do does doesnt
    doing dont each either else even ever everyone few folks for from get gets getting go going got guys
    had has have havent having he her here him his how i id if ill im in inside instead into is isnt it
    its ive just kind know let like ll m many may maybe me might more most much must my need no not now
    of off oh ok okay on one only onto or other our out over own per please possible pretty quite re
    really right s same seem seems she should since so some somebody somehow someone something still such
    sure t than that thats the their them then there theres these they thing things think this those
    though through to too trying u under until up us using ve very via vs want was wasnt way we well were
    what whats when where whether which while who whose why will with within without wondering wont would
    yeah yes yet you your youre"""
)


def words_of(text: str) -> list[str]:
    """In lower case and without apostrophes, since people drop them."""
    return _WORD.findall(text.lower().replace("'", "").replace("’", ""))


def cues_in(words: list[str]) -> dict[Cue, int]:
    """The cues of one sentence, each with the place of its last word."""
    found = {}
    for place, word in enumerate(words):
        if word == "still" and not _MUSING.isdisjoint(words[place + 1 : place + 3]):
            continue
        if word in _SUCCEEDING and not _NEGATIONS.isdisjoint(words[max(0, place - _REACH) : place]):
            found[Cue.FAILS] = place
        for phrase, cue in _BY_FIRST_WORD.get(word, ()):
            if len(phrase) > 1 and words[place : place + len(phrase)] != phrase:
                continue
            if phrase[0] == "same" and "not" in words[max(0, place - 2) : place]:
                continue
            if cue not in _REPORTS or _UNREAL.isdisjoint(words[max(0, place - _REACH) : place]):
                found[cue] = place + len(phrase) - 1
    return found


def says_little(words: Sequence[str]) -> bool:
    """Whether a sentence names no subject, as in "hi all, can anyone help me with a quick question?"."""
    return _EMPTY_WORDS.issuperset(words)


_EMPTY_WORDS = FUNCTION_WORDS | word_set(
    """hi hii hello hey heya hiya howdy yo greetings good morning evening afternoon night hola hallo
    bonjour salut olá привет всем здравствуйте everybody people friends team dear help question questions
    quick noob newbie stupid dumb silly simple small little ask around online awake idea ideas
    suggestions thoughts clue advice problem issue advance thanks thank appreciated plz pls sorry hmm
    hmmm hmmmm haha hehe heh huh hm um uh lol new bit give hand tell welcome world connected alive"""
)
