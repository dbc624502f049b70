"""A file of variables as the model sees and edits it, and the values in secret files that are masked everywhere."""

import pytest

from acp_server.config.secret_files import Secrecy
from acp_server.features.secrets.values import secret_values
from acp_server.workspace.errors import FileError
from acp_server.workspace.masked import MaskedQuote, masked

KEY_LINES = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU="]
PEM = "\n".join(["-----BEGIN PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----"])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("export A = 'x' # y\nB=\nC: x\n", "export A = *\nB=\nC: *\n"),
        ("# See https://example.com/docs\n# A=x\n#B = x", "# See https://example.com/docs\n# A=*\n#B = *"),
        ("# admin password: x\n# was 0f3a9c71b2", "# admin password: *\n# was *"),
        ('A="x\nB=y\n# z"\nC=1', "A=*\n*\n*\nC=*"),
        (f"A={PEM}\nB=1", "A=*\n*\n*\n*\nB=*"),
        ("a stray line\n", "*\n"),
    ],
)
def test_only_names_and_prose_are_shown(text, shown):
    assert masked(text) == shown.replace("*", "[redacted]")


@pytest.mark.parametrize(
    ("text", "old", "new", "cause"),
    [
        ('A="x\ny"\n', "A=[redacted]", "A=[redacted]\nB=1", "several lines"),
        ("A=x\nA=y\n", "A=[redacted]\nA=[redacted]", "A=[redacted]", "not clear which"),
        ("A=x\n", "A=", "A=1\nB=", "stands for"),
    ],
)
def test_an_edit_that_would_damage_an_unseen_value_is_refused(text, old, new, cause):
    with pytest.raises(FileError, match=cause):
        MaskedQuote(old, new).applied_to(text)


def test_a_line_is_added_to_a_file_without_a_final_line_end():
    assert MaskedQuote("", "B=1").applied_to("A=x") == "A=x\nB=1\n"


def test_a_value_that_the_user_has_typed_since_is_not_replaced():
    quote = MaskedQuote("A=[redacted]", "A=1")
    assert quote.has_drifted("A=x\nB=x\n", "A=typed\nB=x\n")
    assert not quote.has_drifted("A=x\nB=x\n", "A=x\nB=typed\n")


def test_values_that_also_stand_in_ordinary_text_are_no_secrets():
    text = """NODE_ENV=development\nDB_PASSWORD=postgres\nAPI_KEY=your-key-here\nJWT_EXPIRES_IN=86400000
TOKEN_URL=https://example.com/token\nSSL_KEY=./certs/dev.pem\nCOOKIE_NAME=session_id\nSECRET=${OTHER_SECRET}
DATABASE_URL=postgres://postgres:postgres@db/app\nCACHE_KEY=user_profile\n"""
    assert secret_values(text, Secrecy.VALUES) == set()


@pytest.mark.parametrize(
    "text",
    [
        "machine h\n  login u\n  password %s\n",
        "[pypi]\nusername = __token__\npassword = %s\n",
        "//h/:_authToken=%s\n",
        "h:5432:db:u:%s\n",
        "https://u:%s@h\n",
        '{"auths":{"h":{"auth":"%s"}}}',
        "github.com:\n    oauth_token: %s\n",
        "<server><password>%s</password></server>",
        "%s\n",
    ],
)
def test_a_secret_is_found_in_each_format(text):
    assert "3f9a1c7e5b2d4086af13" in secret_values(text % "3f9a1c7e5b2d4086af13", Secrecy.WHOLE)


def test_each_line_of_a_private_key_is_a_secret():
    assert secret_values(PEM, Secrecy.WHOLE) == set(KEY_LINES)
    assert secret_values(PEM.replace("\n", "\\n"), Secrecy.WHOLE) >= set(KEY_LINES)
