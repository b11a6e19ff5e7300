"""The words by which a gist is checked against its chat."""

import re

_WORD = re.compile(r"\w+")


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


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
