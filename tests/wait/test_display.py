import io
import json
from dataclasses import replace

from rich.console import Console
from rich.spinner import Spinner

from informers_examples.wait import Blocker, Report, Target
from informers_examples.wait.display import PlainLines, json_line, picture

WEB = Target("deploy", "web", "shop")
HOSTILE = "[red]x[/nope] :smile: \x1b]0;title\x07\x1b[2J\x9b1m\u202e\r\n::error::forged"
NASTY = Report(
    WEB, "failed", HOSTILE, blockers=(Blocker(HOSTILE, HOSTILE, ("pod/a",)),), warnings=(HOSTILE,)
)


def test_text_from_the_cluster_stays_text():
    screen = io.StringIO()
    Console(file=screen, width=300).print(picture([NASTY], Spinner("dots")))
    for shown in (screen.getvalue(), "\n".join(PlainLines([WEB])(NASTY)), str(NASTY)):
        assert shown.count(r"[red]x[/nope] :smile: \x1b]0;title\x07\x1b[2J\x9b1m\u202e ::e") == 4
        assert [line.isprintable() for line in shown.splitlines()] == [True] * 3


def test_json_keeps_the_exact_text_in_one_printable_line():
    line = json_line(NASTY)
    assert line.isascii() and line.isprintable()
    assert json.loads(line)["blockers"][0]["message"] == HOSTILE


def test_a_long_message_keeps_both_ends():
    shown = str(Blocker("Error", f"first {'log ' * 2000}last", ("pod/a", "pod/b", "pod/c")))
    assert shown.startswith("pod/a and 2 more: Error: first") and shown.endswith("last")
    assert len(shown) < 800


def test_a_pipe_gets_news_once_and_the_end_in_full():
    lines = PlainLines([WEB])
    stuck = Report(WEB, "waiting", "0 of 1", blockers=(Blocker("Error", "boom", ("pod/a",)),))
    blocked = "deployment/web: blocked by pod/a: Error: boom"
    assert list(lines(stuck)) == ["deployment/web: waiting: 0 of 1", blocked]
    assert [*lines(replace(stuck, blockers=())), *lines(stuck)] == []
    timeout = replace(stuck, state="timeout")
    assert list(lines(timeout)) == ["deployment/web: timeout: 0 of 1", blocked]


def test_namespaces_are_named_when_there_are_several():
    lines = PlainLines([WEB, replace(WEB, namespace="other")])
    assert list(lines(Report(WEB, "ready", "ok"))) == ["deployment/web in shop: ready: ok"]
