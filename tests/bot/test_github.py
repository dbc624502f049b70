import subprocess
import time

import pytest

from acp_server.github.client import GitHubError
from acp_server.github.repository import NoRepositoryError, Repository, find_repository, repository_at
from tests.bot.github_stand_in import GitHubStandIn, Reply


@pytest.fixture
def github():
    with GitHubStandIn() as github:
        yield github


def in_turn(*replies):
    waiting = list(replies)
    return lambda _: waiting.pop(0)


def test_each_kind_of_rate_limit_is_waited_out_as_github_asks(github):
    used_up = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 200}
    replies = in_turn(
        Reply({}, 429, {"retry-after": 17}),
        Reply({"message": "You have exceeded a secondary rate limit."}, 403),
        Reply({"errors": [{"type": "RATE_LIMITED"}]}, 200, used_up),
        {"data": "at last"},
    )
    github.route("POST", "/graphql", replies)

    assert github.client().graphql("{}") == "at last"
    assert github.waits == [17, 120, pytest.approx(200, abs=60)]


def test_a_long_wait_a_refusal_and_a_bad_query_are_errors_that_say_why(github):
    github.route("GET", "/later", Reply({}, 403, {"retry-after": 3000}))
    github.route("GET", "/private", Reply({"message": "Resource not accessible"}, 403))
    github.route("POST", "/graphql", {"data": None, "errors": [{"message": "No such repository"}]})
    client = github.client()

    with pytest.raises(GitHubError, match=r"403, Resource not accessible\. Check the token's permissions"):
        client.get("private")
    with pytest.raises(GitHubError, match="No such repository"):
        client.graphql("{}")
    for path in ("later", "private"):
        with pytest.raises(GitHubError, match="Try again in 50 min"):
            client.get(path)
    assert (github.requests[-1].path, github.waits) == ("/later", [])


def test_after_a_server_error_a_read_is_repeated_but_a_write_is_not(github):
    github.route("GET", "/a", in_turn(Reply(b"<html>", 502), [1]))
    github.route("POST", "/a", Reply(b"<html>", 502))

    assert github.client().get("a") == [1]
    with pytest.raises(GitHubError, match="502"):
        github.client().write("POST", "a", {})
    assert len(github.writes) == 1


def test_a_next_page_on_another_host_is_not_fetched(github):
    with GitHubStandIn(token=None) as elsewhere:
        github.route("GET", "/a", Reply([1], headers={"Link": f'<{elsewhere.url}/a>; rel="next"'}))
        with pytest.raises(GitHubError, match="not fetched"):
            list(github.client().pages("a"))
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://github.com/acme/wid.gets", "wid.gets"),
        ("https://user:secret@GitHub.com/acme/widgets.git/", "widgets"),
        ("git@github.com:acme/widgets.git", "widgets"),
        ("ssh://git@ssh.github.com:443/acme/widgets.git", "widgets"),
        ("https://github.com.example/acme/widgets", None),
        ("https://github.com/acme/..", None),
        ("/srv/acme/widgets.git", None),
    ],
)
def test_the_repository_in_a_remote(url, name):
    assert repository_at(url, "github.com") == (name and Repository("acme", name))


def test_the_variable_comes_first_and_then_origin(tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    for remote in ("fork", "origin"):
        subprocess.run(["git", "remote", "add", remote, f"git@github.com:{remote}/x"], cwd=tmp_path, check=True)

    assert find_repository(tmp_path, {}) == Repository("origin", "x")
    assert find_repository(tmp_path, {"GITHUB_REPOSITORY": "a/b"}) == Repository("a", "b")
    with pytest.raises(NoRepositoryError, match="OWNER/NAME"):
        find_repository(tmp_path, {"GITHUB_REPOSITORY": "a/b/../c"})
