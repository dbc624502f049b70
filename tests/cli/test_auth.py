import json
import stat

import pytest

from acp_server.models.access import Access, find_access
from acp_server.models.credentials import Method, credentials_path
from tests.support.project import without_access

KEY = "AQ.made-up-for-the-tests"


@pytest.fixture(autouse=True)
def no_access(project, env):
    without_access(project.env, env)


@pytest.mark.parametrize("piped", [KEY.encode(), f' "{KEY}"\r\n'.encode("utf-8-sig"), f"{KEY}\r\n".encode("utf-16")])
def test_with_no_keyring_a_piped_key_goes_to_a_private_file_until_sign_out(cli, piped):
    saved, status = cli("auth", stdin=piped), cli("auth", "--status")

    assert (saved.returncode, status.returncode) == (0, 0)
    assert KEY not in saved.stdout + status.stdout
    assert find_access({}) == Access(Method.API_KEY, KEY)
    assert stat.S_IMODE(credentials_path().stat().st_mode) == 0o600

    cli("auth", "--sign-out")
    assert cli("auth", "--status").returncode == 1


@pytest.mark.parametrize("leave", [["--sign-out"], ["--method", "vertex", "--project", "shop"]])
def test_a_key_goes_to_the_keyring_and_leaves_with_its_sign_in(cli, vault, leave):
    assert "keyring" in cli("auth", stdin=KEY.encode()).stdout
    assert KEY not in credentials_path().read_text()
    assert find_access({}).api_key == KEY

    cli("auth", *leave)

    assert not vault


@pytest.mark.parametrize(
    ("args", "piped", "cause"),
    [
        ([], "\n", "No key"),
        ([], f"GEMINI_API_KEY={KEY}", "key alone"),
        ([], f"{KEY}\n{KEY}", "key alone"),
        ([], f"{KEY}\u200b", "character that no key has"),
        ([], KEY * 1000, "too long"),
        (["--method", "vertex"], "", "needs --project"),
        (["--project", "My shop"], "", "project id"),
    ],
    ids=range(7),
)
def test_bad_input_is_explained_and_keeps_the_old_sign_in(cli, args, piped, cause):
    cli("auth", stdin=b"old-key")

    result = cli("auth", *args, stdin=piped.encode())

    assert cause in result.stderr
    assert KEY not in result.stderr
    assert find_access({}).api_key == "old-key"


@pytest.mark.parametrize(
    ("enforced", "refused", "advice"),
    [
        ("gemini-api-key", ["--method", "anthropic"], "--method key"),
        ("gateway", ["--project", "shop"], "--method key"),
        ("vertex-ai", [], "--method vertex"),
        ("compute-default-credentials", [], "not a sign-in that can be stored"),
    ],
)
def test_a_sign_in_that_settings_forbid_is_refused_and_keeps_the_old_one(project, cli, enforced, refused, advice):
    cli("auth", stdin=b"old-key")
    project.write("~/.gemini/settings.json", json.dumps({"security": {"auth": {"enforcedType": enforced}}}))

    result = cli("auth", *refused, stdin=KEY.encode())

    assert result.returncode == 1
    assert advice in result.stderr
    assert find_access({}).api_key == "old-key"
    if advice.startswith("--"):
        assert cli("auth", *advice.split(), stdin=KEY.encode()).returncode == 0
        assert find_access({}).api_key == KEY


def test_a_variable_that_outranks_the_sign_in_is_pointed_out(env, cli):
    env["GEMINI_API_KEY"] = "another"

    assert "come first" in cli("auth", stdin=KEY.encode()).stdout
    assert "variables" in cli("auth", "--status").stdout


async def test_an_editors_terminal_takes_a_key_without_showing_it(on_a_terminal):
    terminal = await on_a_terminal("--acp", "auth")

    await terminal.answer("Choose", "")
    await terminal.answer("API key", KEY)

    assert await terminal.exit_code() == 0
    assert KEY not in terminal.text
    assert find_access({}).api_key == KEY


async def test_a_google_account_signs_in_through_gcloud(project, on_a_terminal):
    gcloud = project.write("~/bin/gcloud", '#!/bin/sh\necho "gcloud ran: $*"\n')
    gcloud.chmod(0o755)
    project.env["PATH"] = str(gcloud.parent)
    terminal = await on_a_terminal("auth")

    for question, answer in [("Choose", "Google"), ("project id", "shop"), ("Location", ""), ("[Y/n]", "")]:
        await terminal.answer(question, answer)

    assert await terminal.exit_code() == 0
    assert "gcloud ran: auth application-default login" in terminal.text
    assert find_access({}) == Access(Method.GOOGLE_ACCOUNT, project="shop")
