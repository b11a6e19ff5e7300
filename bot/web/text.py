"""A message as HTML. Only code, quotes and links are marked up; everything else stays as it was typed."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby

from markupsafe import Markup, escape

from models.message import MessageKind, Move, ThreadedMessage
from models.negotiation.sentences import Kind, Span, split_sentences
from models.search.terms import MAX_CHARACTERS, stem, without_accents
from models.text import one_line, printable_line

MOVE_NAMES = {Move.K1: "gives", Move.K2: "asks", Move.FEEDBACK: "feedback", Move.OTHER: "other"}

_INLINE = re.compile(
    r"""(?P<ticks>`{1,3})(?P<code>[^`\n]{1,500})(?P=ticks)
    | <(?P<slack>https?://[^\s<>"`|]{1,2000})(?:\|(?P<slack_label>[^<>\n]{1,500}))?>
    | !?\[(?P<markdown_label>[^\[\]\n]{1,500})\]
      \((?P<markdown>https?://(?:[^\s<>"`()]|\([^\s<>"`()]{0,200}\)){1,2000})\)
    | (?P<bare>\bhttps?://[^\s<>"`]{1,2000})""",
    re.VERBOSE,
)
_LOOKS_LIKE_ADDRESS = re.compile(r"://|^\s*www\.|\w\.\w+/")
_LINK = Markup('<a href="{0}" title="{0}" rel="noreferrer nofollow" target="_blank">{1}</a>')
_FENCE = re.compile(r"(```+|~~~+)(?:[\w+#.-]{0,20}[ \t\r]*\n)?")
_QUOTE_MARK = re.compile(r"^[ \t]*> ?", re.MULTILINE)
_MAX_HITS, _LEAD_IN = 50, 30
_LETTERS_AND_DIGITS = re.compile(r"[^\W_]+")


def message_html(threaded: ThreadedMessage, sequences: Mapping[int, int] | None = None) -> Markup:
    """With the thread's own numbers for its sequences, each sentence also tells its move and sequence."""
    if threaded.message.kind is MessageKind.ATTACHMENT:
        return Markup('<span class="attachment">📎 Attachment: <bdi>{}</bdi></span>').format(
            inline(threaded.message.text)
        )
    text, parts, end, after_prose = threaded.message.text, [], 0, False
    decided = {sentence.start: sentence for sentence in threaded.sentences}
    for start, stop, kind in with_whole_blocks(text):
        gap, words = text[end:start], text[start:stop]
        indent = gap.rpartition("\n")[2] if "\n" in gap or not end else ""
        if kind is Kind.PROSE:
            html = inline(words)
            parts.append(escape(gap if after_prose else indent))
        elif kind is Kind.CODE:
            html = Markup("<pre><code>{}</code></pre>").format(_unfenced(words, indent))
        else:
            html = Markup("<blockquote>{}</blockquote>").format(inline(_QUOTE_MARK.sub("", words)))
        if sequences is not None and (sentence := decided.get(start)):
            name = MOVE_NAMES[sentence.move]
            html = Markup('<{0} class="sentence {1}" data-tag="{1} {2}">{3}</{0}>').format(
                "span" if kind is Kind.PROSE else "div", name, sequences[sentence.sequence], html
            )
        parts.append(html)
        end, after_prose = stop, kind is Kind.PROSE
    return Markup().join(parts)


def inline(words: str, *, links: bool = True) -> Markup:
    parts: list[str] = []
    end = 0
    for found in _INLINE.finditer(words):
        parts.append(words[end : found.start()])
        end = found.end()
        if found["code"]:
            parts.append(Markup("<code>{}</code>").format(found["code"]))
            continue
        url = found["slack"] or found["markdown"] or _without_punctuation(found["bare"])
        label = (found["slack_label"] or found["markdown_label"] or "").strip()
        # A label that poses as another address would hide where the link leads.
        shown = url if not label or _LOOKS_LIKE_ADDRESS.search(label) else label
        parts.append(_LINK.format(url, shown) if links and "…" not in url else shown)
        if found["bare"]:
            end = found.start() + len(url)
    return Markup().join([*parts, words[end:]])


def name_html(name: str, limit: int = 40) -> Markup:
    """A name cannot change the direction of the text around it, whatever its script or control characters."""
    return Markup("<bdi>{}</bdi>").format(one_line(printable_line(name), limit))


def excerpt(text: str, words: Sequence[str], limit: int = 200) -> Markup:
    """The part of a message that holds most of the searched words, with those words marked."""
    stems, starts = set(map(stem, words)), tuple(without_accents(word) for word in words if len(word) > 3)
    flat = " ".join(text.split())
    hits = {
        found.span(): found[0][:4].lower()
        for found in _LETTERS_AND_DIGITS.finditer(flat[:MAX_CHARACTERS])
        if stem(word := found[0].casefold()) in stems or without_accents(word).startswith(starts)
    }
    spans = list(hits)[:_MAX_HITS]

    def words_shown(start: int) -> int:
        return len({hits[span] for span in spans if start <= span[0] and span[1] <= start + limit})

    # A few words before a hit, from the start of a word. Where there is no space, as in Chinese, anywhere.
    lead_ins = [max(first - _LEAD_IN, 0) for first, _ in spans]
    start = max(
        [0, *((at and flat.rfind(" ", max(at - _LEAD_IN, 0), at) + 1) or at for at in lead_ins)],
        key=words_shown,
    )
    stop = start + limit
    if stop < len(flat):
        stop = max(flat.rfind(" ", stop - _LEAD_IN, stop + 1), 0) or stop
    parts, end = ["…" if start else ""], start
    for first, last in spans:
        if start <= first and last <= stop:
            parts += [flat[end:first], Markup("<mark>{}</mark>").format(flat[first:last])]
            end = last
    return Markup().join([*parts, flat[end:stop], "…" if len(flat) > stop else ""])


def _unfenced(code: str, indent: str) -> str:
    if fence := _FENCE.match(code):
        return code[fence.end() :].rstrip(fence[1][0]).strip("\r\n")
    return indent + code


def _without_punctuation(url: str) -> str:
    """A closing bracket is part of an address only if the address opened it."""
    depth = 0
    for place, letter in enumerate(url):
        depth += (letter in "([") - (letter in ")]")
        if depth < 0:
            url = url[:place]
            break
    return url.rstrip(".,;:!?'*")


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
