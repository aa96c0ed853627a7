import pytest

from fedmarker.errors import FedmarkerError
from fedmarker_client import audit
from fedmarker_client.home import SiteHome


@pytest.fixture
def home(tmp_path):
    home = SiteHome(tmp_path)
    for number in range(5):
        audit.record(home, round=number)
    return home


def rounds(home):
    return [entry["round"] for entry in audit.entries(home)]


@pytest.mark.parametrize("then_more", [False, True])
@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: [line.replace('"round": 2', '"round": 7') for line in lines],
        lambda lines: lines[1:],
        lambda lines: lines[:2] + lines[3:],
        lambda lines: lines[:-1],
        lambda lines: [*lines, lines[-1]],
        lambda lines: [lines[1], lines[0], *lines[2:]],
        lambda lines: [],
    ],
)
def test_edits_are_detected(home, edit, then_more):
    home.audit_log.write_text("".join(edit(home.audit_log.read_text().splitlines(keepends=True))))
    if then_more:
        audit.record(home, round=5)
    with pytest.raises(FedmarkerError, match="was edited"):
        rounds(home)


def test_a_kill_while_writing_is_no_edit(home):
    head = (home.keys / "audit.head").read_bytes()
    audit.record(home, round=5)
    (home.keys / "audit.head").write_bytes(head)
    with home.audit_log.open("a") as log:
        log.write('{"format": 1, "ti')
    assert rounds(home) == list(range(6))
    audit.record(home, round=6)
    assert rounds(home) == list(range(7))
