import re
import shlex
from itertools import takewhile

import click
import pytest
from typer.main import get_command

from fedmarker.cli import build_app
from tests.docs.pages import PAGES, fences, place, spans

APP = get_command(build_app())
PLACEHOLDER = re.compile(r"[A-Z_]+|\$.+|\.\.\.")
IN_SHELL = re.compile(r"(?:^|&& |\$ )\s*(?:\w+=\S* +)*(?:\S+/)?fedmarker +(.*)", re.MULTILINE)


def check(line, *, whole):
    """A line to paste must be whole. One in a sentence may leave out arguments and values."""
    words = shlex.split(re.sub(r"\[(--[^]]*)]", r"\1", line), comments=True)
    words = list(takewhile(lambda word: word not in ("|", ">", "&", "&&"), words))
    command = APP
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        if words[0] not in command.commands:
            raise click.UsageError(f"No such command: {words[0]}")
        command = command.commands[words.pop(0)]
    context = click.Context(command)
    with_value = {o for p in command.params if not getattr(p, "is_flag", True) for o in p.opts}
    if not whole and words and words[-1] in with_value:
        words.append("VALUE")
    given, extra, _ = command.make_parser(context).parse_args(words)
    if extra:
        raise click.UsageError(f"Extra arguments: {extra}")
    for parameter in command.params:
        value = given.get(parameter.name)
        if not isinstance(value, str | list | tuple):
            if whole and parameter.required:
                raise click.UsageError(f"Missing: {parameter.name}")
        elif isinstance(value, str) and not PLACEHOLDER.fullmatch(value):
            parameter.type.convert(value, parameter, context)


def command_lines(page):
    for block in fences(page, "", "sh", "bash", "console"):
        for line in IN_SHELL.findall(block.content.replace("\\\n", " ")):
            yield place(page, block), line, True
    for block, span in spans(page, "code_inline"):
        first, _, rest = span.content.partition(" ")
        if rest and (first == "fedmarker" or first in APP.commands):
            yield place(page, block), span.content.removeprefix("fedmarker "), False


def test_every_command_line_parses():
    lines, faults = [line for page in PAGES for line in command_lines(page)], []
    for where, line, whole in lines:
        try:
            check(line, whole=whole)
        except click.UsageError as error:
            faults.append(f"{where} `{line}`: {error.format_message()}")
    assert {whole for *_, whole in lines} == {True, False}
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    "line",
    [
        "site leave",
        "demo --quick",
        "demo kidney",
        "site audit north",
        "simulate study.yaml --out run",
        "simulate study.yaml --data d --out run --engine ray",
        "coordinator init --host h --port https",
    ],
)
def test_a_wrong_line_is_noticed(line):
    with pytest.raises(click.UsageError):
        check(line, whole=True)
