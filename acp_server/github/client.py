"""GitHub's REST and GraphQL APIs. The token goes only to their own origin, and a dry run sends no write."""

import itertools
import json
import math
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, BinaryIO, Self

import httpx2

from acp_server import NAME, VERSION
from acp_server.base.errors import ExplainedError
from acp_server.base.http import blocking_client
from acp_server.base.network import Network
from acp_server.config.env_files import user_variables
from sandbox.programs import require_program

PUBLIC_API = "https://api.github.com"
ATTEMPTS = 4
LONGEST_WAIT_SECONDS = 300
TIMEOUT_SECONDS = 60
MAX_PAGES = 1000
MAX_RESPONSE_BYTES = 100_000_000
_SECONDS_BETWEEN_WRITES = 1  # GitHub asks for this, to stay under its secondary limits
_ADVICE = {
    401: " Set GH_TOKEN to a valid token, or run `gh auth login`.",
    403: " Check the token's permissions.",
    404: " Check the name, and that the token may see it.",
}


class GitHubError(ExplainedError):
    """A request that failed. `status` is that of the refusal, if there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RateLimitError(GitHubError):
    """Nothing more is sent until the limit lifts, since GitHub may ban a client that goes on asking."""

    def __init__(self, what: str, seconds: float) -> None:
        super().__init__(f"{what}: GitHub's rate limit is used up. Try again in {math.ceil(seconds / 60)} min.")


class GitHub:
    """A blocking client. Paths are relative to the API's root: `repos/OWNER/NAME/issues`."""

    def __init__(
        self,
        token: str | None,
        api_url: str = PUBLIC_API,
        graphql_url: str | None = None,
        *,
        network: Network | None = None,
        dry_run: bool = False,
        attempts: int = ATTEMPTS,
        say: Callable[[str], None] = print,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        if token and not (token.isascii() and token.isprintable()):
            raise GitHubError("The GitHub token holds characters that no token has. Copy it again.")
        self.token = token
        self.dry_run = dry_run
        self._api_url = api_url.rstrip("/")
        self._graphql_url = graphql_url or f"{self._api_url.removesuffix('/v3')}/graphql"
        self._attempts = attempts
        self._say = say
        self._sleep = sleep
        self._next_write = 0.0
        self._limited_until = 0.0
        headers = {
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
            "User-Agent": f"{NAME}/{VERSION}",
        }
        if token:
            headers["Authorization"] = f"Bearer {token}"
        # httpx drops Authorization when a redirect leaves the origin, as an artifact's download does.
        self._http = blocking_client(network or Network(), headers=headers, timeout=TIMEOUT_SECONDS)

    @classmethod
    def from_environment(
        cls, environment: Mapping[str, str], *, dry_run: bool = False, attempts: int = ATTEMPTS
    ) -> Self:
        api_url = environment.get("GITHUB_API_URL") or PUBLIC_API
        token = environment.get("GH_TOKEN") or environment.get("GITHUB_TOKEN") or _token_of_gh(api_url, environment)
        graphql_url = environment.get("GITHUB_GRAPHQL_URL")
        network = Network.of({**user_variables(), **environment})
        return cls(token and token.strip(), api_url, graphql_url, network=network, dry_run=dry_run, attempts=attempts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def get(self, path: str, **query: str | int) -> Any:
        return _json(self._request("GET", self._url(path), query=query))

    def pages(self, path: str, key: str | None = None, **query: str | int) -> Iterator[Any]:
        """Each item of a list, fetched as it is needed. `key` names the list where the answer is an object."""
        response = self._request("GET", self._url(path), query={"per_page": 100, **query})
        for _ in range(MAX_PAGES):
            yield from _json(response)[key] if key else _json(response)
            if not (following := response.links.get("next", {}).get("url")):
                return
            if not following.startswith(f"{self._api_url}/"):
                raise GitHubError(f"{path}: the next page is not under {self._api_url}, so it was not fetched.")
            response = self._request("GET", following)
        raise GitHubError(f"{path}: more than the limit of {MAX_PAGES} pages.")

    def download(self, path: str) -> bytes:
        return self._request("GET", self._url(path)).content

    def save(self, path: str, file: BinaryIO, media_type: str, limit: int) -> None:
        """For what is too large to hold in memory. It is asked for once."""
        url = self._url(path)
        try:
            with self._http.stream("GET", url, headers={"Accept": media_type}, follow_redirects=True) as response:
                if not response.is_success:
                    raise _refusal(f"GET {url}", response.status_code, response.reason_phrase)
                file.writelines(_chunks(url, response, limit))
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise _no_answer(f"GET {url}", error) from error

    def write(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """GitHub's answer. None if that is empty, and in a dry run, which only says what it would send."""
        if self.dry_run:
            self._say(f"Would {method} {path} {json.dumps(body or {})}")
            return None
        if (pause := self._next_write - time.monotonic()) > 0:
            self._sleep(pause)
        try:
            return _json(self._request(method, self._url(path), body=body, repeatable=False))
        finally:
            self._next_write = time.monotonic() + _SECONDS_BETWEEN_WRITES

    def graphql(self, query: str, **variables: object) -> Any:
        """The `data` of a query. Not for mutations: a failed request is sent again."""
        answer = _json(self._request("POST", self._graphql_url, body={"query": query, "variables": variables}))
        if errors := answer.get("errors"):
            raise GitHubError(f"GitHub refused a query: {'; '.join(str(error.get('message')) for error in errors)}")
        return answer["data"]

    def _url(self, path: str) -> str:
        return f"{self._api_url}/{path.lstrip('/')}"

    def _request(
        self,
        method: str,
        url: str,
        *,
        query: Mapping[str, str | int] | None = None,
        body: Mapping[str, Any] | None = None,
        repeatable: bool = True,
    ) -> httpx2.Response:
        what = f"{method} {url.partition('?')[0]}"
        if (left := self._limited_until - time.monotonic()) > 0:
            raise RateLimitError(what, left)
        for attempt in itertools.count(1):
            try:
                response = self._send(method, url, query, body)
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                if attempt == self._attempts or not repeatable or not isinstance(error, _PASSING):
                    raise _no_answer(what, error) from error
                self._sleep(2**attempt)
                continue
            wait = _wait_for_limit(response, attempt)
            if wait is not None and (attempt == self._attempts or wait > LONGEST_WAIT_SECONDS):
                self._limited_until = time.monotonic() + wait
                raise RateLimitError(what, wait)
            # A write that met a server error may have happened, so it is not sent again.
            if wait is None and response.is_server_error and repeatable and attempt < self._attempts:
                wait = 2**attempt
            if wait is None:
                break
            self._sleep(wait)
        if not response.is_success:
            raise _refusal(what, response.status_code, _complaint(response))
        return response

    def _send(
        self, method: str, url: str, query: Mapping[str, str | int] | None, body: Mapping[str, Any] | None
    ) -> httpx2.Response:
        with self._http.stream(
            method, url, params=query or None, json=body, follow_redirects=method == "GET"
        ) as response:
            content = b"".join(_chunks(url, response, MAX_RESPONSE_BYTES))
        response.headers.pop("content-encoding", None)  # already undone
        return httpx2.Response(
            response.status_code, headers=response.headers, content=content, request=response.request
        )


_PASSING = (httpx2.ReadTimeout, httpx2.ReadError, httpx2.RemoteProtocolError)


def _chunks(url: str, response: httpx2.Response, limit: int) -> Iterator[bytes]:
    size = 0
    for chunk in response.iter_bytes():
        size += len(chunk)
        if size > limit:
            raise GitHubError(f"{url}: larger than the limit of {limit // 1_000_000:,} MB.")
        yield chunk


def _no_answer(what: str, error: Exception) -> GitHubError:
    return GitHubError(f"{what}: no answer ({str(error) or type(error).__name__}).")


def _refusal(what: str, status: int, complaint: str) -> GitHubError:
    return GitHubError(f"{what}: {status}, {complaint}.{_ADVICE.get(status, '')}", status)


def _wait_for_limit(response: httpx2.Response, attempt: int) -> float | None:
    """The seconds that GitHub asks for, or None if no rate limit was met. GraphQL reports one with status 200."""
    if response.status_code == 200:
        errors = _object(response).get("errors") if response.request.method == "POST" else None
        if not errors or "rate limit" not in json.dumps(errors).lower().replace("_", " "):
            return None
    elif response.status_code not in (403, 429):
        return None
    if (after := response.headers.get("retry-after", "")).isdecimal():
        return int(after)
    reset = response.headers.get("x-ratelimit-reset", "")
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    if response.status_code == 403 and "rate limit" not in response.text.lower():
        return None
    return 60 * 2.0 ** (attempt - 1)


def _json(response: httpx2.Response) -> Any:
    try:
        return response.json() if response.content else None
    except ValueError as error:
        raise GitHubError(f"{response.url}: the answer is not JSON. Check GITHUB_API_URL.") from error


def _object(response: httpx2.Response) -> dict[str, Any]:
    try:
        value = response.json()
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _complaint(response: httpx2.Response) -> str:
    answer = _object(response)
    message = str(answer.get("message") or response.reason_phrase).rstrip(".")
    return f"{message}: {json.dumps(answer['errors'])}" if answer.get("errors") else message


def _token_of_gh(api_url: str, environment: Mapping[str, str]) -> str | None:
    """The token that `gh` keeps for that host, if `gh` is installed and signed in."""
    try:
        host = httpx2.URL(api_url).host.removeprefix("api.")
        command = [require_program("gh", environment), "auth", "token", "--hostname", host]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired, httpx2.InvalidURL):
        return None
    return done.stdout if done.returncode == 0 else None
