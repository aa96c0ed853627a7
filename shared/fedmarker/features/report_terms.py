"""A report's text as counts over a public term list. The text is read here and goes no further.

Negation follows NegEx (Chapman et al. 2001): a cue reaches to the end of its clause.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StringConstraints, model_validator

from fedmarker.options import Options

Phrase = Annotated[str, StringConstraints(max_length=100, pattern=r"\w")]
Turn = Annotated[str, StringConstraints(max_length=100, pattern=r"[\w,\uff0c]")]

_LETTER = r"[^\W\u2e80-\u9fff]"
"""Chinese and Japanese put no space between words, so their characters never join one."""
_SENTENCE_END = (
    r"[;!?\u3002]|\.(?!\d)|\n\s*\n|\n\s*(?:[-*\u2022]|\d+[.)](?!\d))|\n(?=[\w \t/-]{1,30}:)"
)
_CAPITALISED_LINE = re.compile(r"\n[ \t]*(?=[A-Z][a-z])")
_GAP_IN_CHINESE = re.compile(r"(?<=[\u2e80-\u9fff])\s+(?=[\u2e80-\u9fff])")
_ANSWER_END = re.compile(r"[ \t\r]*(?:[,\n]|$)")


class Report(Options):
    column: str
    terms: dict[Phrase, tuple[Phrase, ...]] = Field(min_length=1, max_length=1000)
    """Each with the phrases that count for it. A `*` stands for the rest of a word."""
    negations: tuple[Phrase, ...] = (
        *("no", "not", "without", "neither", "nor", "absence of", "free of", "negative for"),
    )
    """They negate what follows."""
    negations_after: tuple[Phrase, ...] = (
        *("absent", "none", "resolved", "ruled out", "excluded", "no longer", "negative"),
        *(f"not {word}" for word in ("seen", "present", "identified", "found", "observed")),
        *(f"not {word}" for word in ("detected", "visible", "evident", "demonstrated")),
    )
    """They negate what precedes them, back to a comma."""
    not_negations: tuple[Phrase, ...] = (
        *("no change", "no significant change", "no interval change", "no increase"),
        *("not changed", "without change", "not only", "not excluded", "not resolved"),
        *("cannot be excluded", "not be excluded", "cannot be ruled out", "not be ruled out"),
        *("not ruled out", "not significantly changed", "without significant change"),
        *(f"{word} resolved" for word in ("partially", "partly", "nearly", "almost")),
    )
    turns: tuple[Turn, ...] = (
        *("but", "however", "although", "except", "there is", "there are", ", with"),
        *(f"{verb} {word}" for verb in ("is", "are") for word in ("present", "seen", "noted")),
    )
    """They end a clause, as a full stop does."""

    def names(self) -> list[str]:
        return [f"{self.column}: {no}{term}" for term in self.terms for no in ("", "no ")]

    def describe(self) -> str:
        return f"counts of {len(self.terms)} terms in {self.column}"

    def counts(self, texts: Sequence[str | None]) -> NDArray[np.float64]:
        """For each term, its affirmed and its negated mentions. A missing report gives NaN."""
        ends = re.compile(f"{_SENTENCE_END}|{_any_of(self.turns)}")
        terms = [re.compile(_any_of(phrases)) for phrases in self.terms.values()]
        reach = {
            **dict.fromkeys(self.negations, "forward"),
            **dict.fromkeys(self.negations_after, "back"),
            **dict.fromkeys(self.not_negations, ""),
        }
        phrases = sorted(reach, key=len, reverse=True)
        cues = re.compile("|".join(f"({_pattern(phrase)})" for phrase in phrases) or "(?!)")
        reaches = [reach[phrase] for phrase in phrases]
        counts = np.zeros((len(texts), len(terms), 2))
        for row, text in zip(counts, texts, strict=True):
            if text is None:
                row[:] = np.nan
            for written in ends.split(_plain(_CAPITALISED_LINE.sub(";", text or ""))):
                clause = _GAP_IN_CHINESE.sub("", written)
                negated = _negated(clause, cues, reaches)
                for own, term in zip(row, terms, strict=True):
                    for start in (mention.start() for mention in term.finditer(clause)):
                        own[int(negated[start] or clause.endswith("non-", 0, start))] += 1
        return counts.reshape(len(texts), 2 * len(terms))

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        terms = written.get("terms")
        if isinstance(terms, list) and all(isinstance(term, str) for term in terms):
            terms = dict.fromkeys(terms)
        if isinstance(terms, dict):
            written["terms"] = {
                term: [phrases] if isinstance(phrases, str) else phrases or [term]
                for term, phrases in terms.items()
            }
        return written

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.names())) < len(self.names()):
            raise ValueError("negated terms are counted anyway; drop those that start with `no`")
        return self


def _negated(clause: str, cues: re.Pattern[str], reaches: Sequence[str]) -> NDArray[np.bool_]:
    """For each character. `cues` has a group for each of `reaches`."""
    negated, done = np.zeros(len(clause), bool), 0
    for cue in cues.finditer(clause):
        reach, before = reaches[(cue.lastindex or 0) - 1], clause[done : cue.start()]
        answers = before.rstrip().endswith(":") and _ANSWER_END.match(clause, cue.end())
        if reach == "back" or (reach and answers):  # as in a form: "Effusion: no"
            negated[done + before.rfind(",") + 1 : cue.start()] = True
        elif reach:
            negated[cue.end() :] = True
            break
        done = cue.end()
    return negated


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _any_of(phrases: Iterable[str]) -> str:
    patterns = [_pattern(phrase) for phrase in sorted(phrases, key=len, reverse=True)]
    return "|".join(patterns) or "(?!)"


def _pattern(phrase: str) -> str:
    words = re.split(r"[\s\-\u2010-\u2015]+", _plain(phrase).strip("* "))
    body = r"[\s\-\u2010-\u2015]+".join(
        f"{_LETTER}*".join(map(re.escape, re.split(r"\*+", word))) for word in words
    )
    start = f"(?<!{_LETTER})" if re.match(_LETTER, words[0]) and phrase[0] != "*" else ""
    end = f"(?!{_LETTER})" if re.match(_LETTER, words[-1][-1:]) and phrase[-1] != "*" else ""
    return start + body + end
