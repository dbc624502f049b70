import pytest

from acp_server.config.files import ConfigError
from acp_server.models.access import Access, find_access
from acp_server.models.credentials import Method, SignIn, credentials_path, store_sign_in

pytestmark = pytest.mark.usefixtures("env")
GATEWAY = "https://gateway.example/gemini"


@pytest.mark.parametrize(
    ("variables", "access"),
    [
        ({}, None),
        ({"GEMINI_API_KEY": " ", "GOOGLE_GEMINI_BASE_URL": " "}, None),
        ({"GEMINI_API_KEY": "one\r\n", "GOOGLE_API_KEY": "two"}, Access(Method.API_KEY, "one")),
        ({"GOOGLE_API_KEY": "two", "CLOUD_SHELL": "true"}, Access(Method.API_KEY, "two")),
        ({"GOOGLE_GEMINI_BASE_URL": GATEWAY}, Access(Method.GATEWAY, None, GATEWAY)),
        ({"GOOGLE_GENAI_USE_VERTEXAI": "1", "GOOGLE_API_KEY": "two"}, Access(Method.VERTEX, "two")),
        (
            {"GOOGLE_GENAI_USE_VERTEXAI": "True", "GEMINI_API_KEY": "one", "GOOGLE_CLOUD_PROJECT": " Shop\r"},
            Access(Method.VERTEX, project="shop"),
        ),
        ({"GOOGLE_GENAI_USE_GCA": "true"}, Access(Method.GOOGLE_ACCOUNT)),
        ({"CLOUD_SHELL": "true", "GOOGLE_CLOUD_LOCATION": "us"}, Access(Method.COMPUTE, location="us")),
        ({"GOOGLE_GENAI_USE_VERTEXAI": "false", "GOOGLE_CLOUD_PROJECT": "shop"}, None),
    ],
)
def test_variables_choose_the_access(variables, access):
    assert find_access(variables) == access


def test_a_stored_sign_in_serves_where_variables_say_nothing():
    store_sign_in(SignIn(method=Method.API_KEY, api_key="stored"))

    assert find_access({}) == Access(Method.API_KEY, "stored")
    assert find_access({"GOOGLE_GEMINI_BASE_URL": GATEWAY}) == Access(Method.GATEWAY, "stored", GATEWAY)
    assert find_access({"GEMINI_API_KEY": "own"}).api_key == "own"
    assert find_access({}, Method.VERTEX).api_key is None
    assert "stored" not in repr(find_access({}))


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"GOOGLE_GEMINI_BASE_URL": "gateway.example"}, "GOOGLE_GEMINI_BASE_URL is not a URL"),
        ({"GOOGLE_GEMINI_BASE_URL": "http://gateway.example:port"}, "GOOGLE_GEMINI_BASE_URL is not a URL"),
        ({"GEMINI_API_KEY": "one\ntwo"}, "character that no key has"),
        ({"CLOUD_SHELL": "true", "GOOGLE_CLOUD_PROJECT": "My shop"}, "not a Google Cloud project id"),
        ({"CLOUD_SHELL": "true", "GOOGLE_CLOUD_LOCATION": "other.example/"}, "not a Google Cloud location"),
    ],
)
def test_a_bad_variable_is_explained(variables, cause):
    with pytest.raises(ConfigError, match=cause):
        find_access(variables)


def test_a_damaged_sign_in_says_how_to_replace_it(project):
    project.write(credentials_path(), '{"version": 2, "method": "gemini-api-key", "apiKey": "hush"}')

    with pytest.raises(ConfigError, match=r"credentials\.json: version.*acp-server auth") as caught:
        find_access({})
    assert "hush" not in str(caught.value)
