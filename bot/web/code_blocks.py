"""Finds whole blocks of code that was pasted without fences.

The sentence splitter marks only the lines that are surely code, which would show a program in pieces.
"""

import re
from itertools import groupby

from models.negotiation.sentences import Kind, Span, split_sentences

_STATEMENT = re.compile(
    r"""(?:if|elif|else|for|while|with|def|class|try|except|finally|case)\b.{0,300}:$
    | (?:return|break|continue|pass|end|fi|done)$ | (?:return|print|echo|raise|yield)\ \S{1,80}$
    | (?:print|echo)\ ?["'($] | [\w.$]{1,60}(?:,\ ?\w{1,60}){0,9}\ [-+:]?=\ \S
    | [a-z_][\w.-]{0,60}:$ | \#\ ?\w | @\w{1,60}[.(]""",
    re.VERBOSE,
)
_LIST_ITEM = re.compile(r"(?:[-*•]|\d{1,2}[.)]) \S+ \S")
_WORDS = re.compile(r"(?:[^\W\d_]{1,20}[,'’]?\w{0,2} ){2}|[^\W\d_]{1,20}[,.:!?]?$")


def with_whole_blocks(text: str) -> list[Span]:
    """The message's sentences, with each run of code and of the lines that belong to it as one span."""
    spans = split_sentences(text)
    if "\n" not in text:
        return spans
    lines = [list(line) for _, line in groupby(spans, lambda span: text.rfind("\n", 0, span.start))]
    whole = [line[0]._replace(end=line[-1].end) for line in lines]
    code = [len(line) == 1 and _is_unfenced(text, line[0]) for line in lines]
    fits = [all(span.kind is Kind.PROSE for span in line) for line in lines]
    # Forwards and then backwards, so that a block grows in both directions.
    for at in (*range(len(lines)), *reversed(range(len(lines)))):
        if fits[at] and not code[at]:
            above, below = at > 0 and code[at - 1], at + 1 < len(lines) and code[at + 1]
            words, indent = text[whole[at].start : whole[at].end], _indent(text, whole[at])
            opens = at + 1 < len(lines) and fits[at + 1] and _indent(text, whole[at + 1]) > indent
            if _STATEMENT.match(words):
                code[at] = above or below or (opens and words.endswith(":"))
            elif indent > 1 and not _LIST_ITEM.match(words):
                code[at] = above or below
            else:
                code[at] = above and below and not _WORDS.match(words)
    blocks: list[Span] = []
    for is_code, group in groupby(range(len(lines)), code.__getitem__):
        run = [span for at in group for span in lines[at]]
        blocks += [Span(run[0].start, run[-1].end, Kind.CODE)] if is_code else run
    return blocks


def _is_unfenced(text: str, span: Span) -> bool:
    return span.kind is Kind.CODE and not text.startswith(("```", "~~~"), span.start)


def _indent(text: str, span: Span) -> int:
    before = text[text.rfind("\n", 0, span.start) + 1 : span.start]
    return len(before.expandtabs(4)) if before.isspace() else 0
