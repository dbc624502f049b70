"""Pure checks: nothing here opens a socket."""

import httpx2
import pytest

from acp_server.agent.tool import ToolError
from acp_server.base.redaction import Redactor
from acp_server.features.web.addresses import as_address, is_allowed, is_internal_name, is_public
from acp_server.features.web.urls import urls_in

NOT_PUBLIC = """
    127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 127.0.0.1. 0 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1
    169.254.169.254 168.63.129.16 192.0.0.192 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fec0::1
    fd00:ec2::254 ff02::1 ::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1
    64:ff9b:1::8.8.8.8 2002:7f00:1:: 2001::1 2001:db8::1 2606:4700::5efe:10.0.0.1
"""
PUBLIC = "8.8.8.8 172.32.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::8.8.8.8"


def test_only_the_public_internet_is_public():
    assert [text for text in (NOT_PUBLIC + PUBLIC).split() if is_public(as_address(text))] == PUBLIC.split()


def test_some_names_are_private_on_their_face():
    assert all(map(is_internal_name, ["localhost", "LOCALHOST.", "a.localhost", "wiki", "nas.local", "x.internal"]))
    assert not is_internal_name("local.example.com")


@pytest.mark.parametrize(
    ("entry", "url", "expected"),
    [
        ("Wiki.Corp", "https://wiki.corp./a", True),
        ("wiki.corp", "https://a.wiki.corp/", False),
        ("localhost:80", "http://localhost/", True),
        ("localhost:80", "http://localhost:81/", False),
        ("http://localhost:3000/", "http://localhost:3000/a", True),
        ("::1", "http://[0::1]:8/", True),
        ("[::1]:8", "http://[::1]:9/", False),
        ("bücher.lan", "http://bücher.lan/", True),
        ("localhost", "http://127.0.0.1/", False),
        ("a:b", "http://a/", False),
    ],
)
def test_an_entry_allows_one_host(entry, url, expected):
    assert is_allowed(httpx2.URL(url), [entry]) is expected


def test_urls_are_found_in_prose():
    prompt = """See (https://a.example/x_(y)), [https://b.example](https://b.example) and 'HTTP://c.example/#top'.
    看https://d.example/1,https://d.example/2。 https://github.com/o/r/blob/main/blob/a%20b.py?plain=1#L3"""
    assert list(map(str, urls_in(prompt, str))) == [
        "https://a.example/x_(y)",
        "https://b.example",
        "http://c.example/",
        "https://d.example/1",
        "https://d.example/2",
        "https://raw.githubusercontent.com/o/r/main/blob/a%20b.py",
    ]


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        (" ", "cannot be empty"),
        ("file:///notes.txt", "at least one URL"),
        ("http://a.example:99999/", "not a valid"),
        ("http://[zz/", "not a valid"),
        ("http://...", "not a valid"),
        ("https://me:word@a.example/", "user name or password"),
        ("https://a.example/?k=Open-Sesame", "key or token"),
        ("https://a.example/?k=Open%2DSesame", "key or token"),
        ("https://Open-Sesame.a.example/", "key or token"),
        (" ".join(f"https://a.example/{n}" for n in range(21)), "at most 20"),
    ],
)
def test_a_bad_prompt_is_refused_with_its_cause(prompt, cause):
    redactor = Redactor()
    redactor.learn("Open-Sesame")
    with pytest.raises(ToolError, match=cause):
        urls_in(prompt, redactor.hide)
