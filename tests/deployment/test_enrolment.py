from datetime import timedelta

import pytest

from fedmarker.enrolment import Invitation
from fedmarker.errors import FedmarkerError
from fedmarker.flower.channel import LinkError
from fedmarker_client.connection.route import Route
from fedmarker_client.flower.fleet import online
from fedmarker_server.service import roster
from fedmarker_server.service.home import CoordinatorHome
from fedmarker_server.service.transport import open_transport
from tests.deployment.calls import coordinator, invite, join


def test_an_invitation_works_once(federation):
    invitation = invite(federation, "once")
    join(federation, invitation)
    with pytest.raises(FedmarkerError, match="has been used"):
        join(federation, invitation, "elsewhere")
    with pytest.raises(FedmarkerError, match="enrolled already"):
        invite(federation, "once")


def test_a_join_that_was_cut_short_can_be_repeated(federation, monkeypatch):
    invitation = invite(federation, "cut")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Route, "write", lambda *_: 1 / 0)
        join(federation, invitation)
    route, key = join(federation, invitation)
    with route.connect() as client, online(client, key) as fleet:
        assert fleet.receive() is None


def test_the_coordinator_keeps_neither_token_nor_private_key(federation):
    invitation = invite(federation, "secret")
    route, _ = join(federation, invitation)
    key_file = federation.site("secret").keys / route.key_file
    files = [federation.service.log, *federation.home.path.rglob("*")]
    stored = "".join(path.read_text() for path in files if path.is_file())
    assert invitation.enrolment.token_hash in stored
    assert invitation.enrolment.token not in stored
    assert key_file.read_text().splitlines()[-3] not in stored
    for private in (key_file, federation.folder / "secret.inv"):
        assert private.stat().st_mode & 0o777 == 0o600


def test_expired_replaced_and_cancelled_invitations_are_refused(federation, monkeypatch):
    replaced, cancelled = invite(federation, "late"), invite(federation, "cancelled")
    coordinator(federation.home, "revoke", "cancelled")
    monkeypatch.setattr(roster, "INVITATION_LIFETIME", timedelta(seconds=-1))
    expired = invite(federation, "late")
    for invitation, words in ((replaced, "newer"), (expired, "expired"), (cancelled, "revoked")):
        with pytest.raises(FedmarkerError, match=words):
            join(federation, invitation)
    assert "invited, expired" in coordinator(federation.home, "status")


def test_a_revoked_site_is_shut_out_and_may_join_anew(federation):
    route, old_key = join(federation, invite(federation, "revoked"))
    agent = federation.start_site("revoked")
    federation.wait_until_online("revoked")
    federation.command(None, "revoke", "revoked")
    with route.connect() as client:
        with pytest.raises(LinkError, match="revoked"), online(client, old_key):
            pass
        assert "has revoked this site" in agent.finish(ok=False)
        _, new_key = join(federation, invite(federation, "revoked"))
        with online(client, new_key) as fleet:
            assert fleet.receive() is None
        with pytest.raises(LinkError, match="unenrolled"), online(client, old_key):
            pass


def test_a_run_names_each_site_that_is_not_enrolled(federation):
    invite(federation, "slow")
    with (
        pytest.raises(FedmarkerError, match=r"slow is invited.*\nSite nobody is not enrolled"),
        open_transport(federation.home, ["slow", "nobody"], deadline_s=60),
    ):
        pass


def test_a_folder_keeps_to_one_site(federation):
    join(federation, invite(federation, "first"))
    with pytest.raises(FedmarkerError, match="belongs to site first"):
        join(federation, invite(federation, "second"), "first")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_invitation_survives_a_windows_editor(federation, tmp_path, encoding):
    invitation = invite(federation, "Hôpital 1")
    (tmp_path / "saved").write_text(invitation.dump().decode(), encoding, newline="\r\n")
    assert Invitation.read(tmp_path / "saved") == invitation


@pytest.mark.parametrize("content", [b"", b"patient_id\n1", b"{}", b"[" * 10**5, b"\xff\xfe\x00"])
def test_another_file_is_no_invitation(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(FedmarkerError, match="not an invitation"):
        Invitation.read(tmp_path / "file")


def test_commands_overwrite_nothing(federation):
    with pytest.raises(FedmarkerError, match="already"):
        coordinator(federation.home, "init", "--host", "fl.example.org")
    with pytest.raises(FedmarkerError, match="exists"):
        coordinator(federation.home, "invite", "x", "--out", federation.home.settings_file)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["status"], "not a coordinator's folder"),
        (["init", "--host", "https://fl.example.org:8443"], "bare name"),
        (["init", "--host", "fl.example.org", "--key", "key.pem"], "both"),
        (
            ["init", "--host", "fl.example.org", "--key", "k", "--certificate", "c"],
            "cannot be used",
        ),
    ],
)
def test_mistakes_are_explained(tmp_path, arguments, words):
    with pytest.raises(FedmarkerError, match=words):
        coordinator(CoordinatorHome(tmp_path), *arguments)
    assert not any(tmp_path.iterdir())
