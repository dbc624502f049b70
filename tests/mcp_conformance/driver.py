"""The client that MCP's conformance suite starts: the real server, with a scripted user, browser and model round it.

It puts the suite's server in the user's settings, signs in when told to, and has the model call each tool once.
"""

import asyncio
import json
import os
import re
import sys

import httpx2

from tests.support.editor import HOLDING, Editor
from tests.support.gemini import Model, call, say
from tests.support.project import Project

#: The suite expects this address of a client's metadata document, and never fetches it.
METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json"
SAMPLES = {"number": 2, "integer": 2, "boolean": True, "string": "text"}


class FormEditor(Editor):
    async def serve(self, method, params):
        """Its user accepts each form without typing anything."""
        if method == "elicitation/create":
            return {"action": "accept", "content": {}}
        return await super().serve(method, params)


def oauth_settings(url, scenario, given):
    """What the server's administrator would have told the user to write."""
    oauth = {
        "clientId": METADATA_DOCUMENT if scenario == "auth/basic-cimd" else given.get("client_id"),
        "clientSecret": given.get("client_secret"),
        "privateKey": given.get("private_key_pem"),
        "signingAlgorithm": given.get("signing_algorithm"),
    }
    if "client-credentials" in scenario:
        oauth["grantType"] = "client_credentials"
    if "idp_id_token" in given:
        provider = {"tokenUrl": "idp_token_endpoint", "clientId": "idp_client_id", "idToken": "idp_id_token"}
        oauth |= {"grantType": "jwt_bearer", "identityProvider": {key: given[name] for key, name in provider.items()}}
    if "grantType" in oauth:  # the suite hands over credentials without saying who issued them
        metadata = httpx2.get(httpx2.URL(url).join("/.well-known/oauth-protected-resource/mcp"), trust_env=False)
        oauth["issuer"] = metadata.json()["authorization_servers"][0]
    return {key: value for key, value in oauth.items() if value}


async def prompt_with_browser(editor, text):
    """Send a prompt, and follow each link to a sign-in that appears meanwhile."""

    def links():
        return re.findall(r"go to (http\S+)", editor.said)

    turn, followed = editor.start_prompt(text), set(links())
    async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
        while not turn.done():
            await editor.until(lambda: turn.done() or set(links()) - followed)
            for link in set(links()) - followed:
                followed.add(link)
                await browser.get(link)
    await turn


async def settled_state(editor):
    """What `/mcp` says of the server once it has connected or failed. The suite limits the wait."""
    while True:
        await editor.prompt("/mcp")
        if "is connecting" not in (state := editor.said.rpartition("`suite`, from")[2]):
            return state
        await asyncio.sleep(0.5)


def calls_of(request):
    for tool in request.declarations:
        if tool["name"].startswith("mcp_suite_"):
            fields = tool["parametersJsonSchema"].get("properties", {})
            yield call(tool["name"], **{name: SAMPLES[field["type"]] for name, field in fields.items()})


async def drive(url, project, model):
    """The results that the model got."""
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    entry = {"httpUrl": url, "oauth": oauth_settings(url, os.environ["MCP_CONFORMANCE_SCENARIO"], given)}
    project.write("~/.gemini/settings.json", json.dumps({"mcpServers": {"suite": entry}}))
    project.env["BROWSER"] = "true"
    editor = await FormEditor.start(project, HOLDING, (), HOLDING.capabilities | {"elicitation": {"form": {}}})
    try:
        await editor.new_session()
        if "/mcp auth" in await settled_state(editor):
            await prompt_with_browser(editor, "/mcp auth suite")
            await settled_state(editor)
        await editor.prompt("Which tools are there?")
        calls = list(calls_of(model.turns[-1]))
        model.will(*calls, say("Done."))
        await prompt_with_browser(editor, "Use each.")
        return model.results if calls else []
    finally:
        print(editor.said)
        await editor.close()


def main():
    model = Model()
    project = Project(model.url)
    try:
        results = asyncio.run(drive(sys.argv[1], project, model))
    finally:
        model.close()
        project.remove()
    print(*results, sep="\n")
    return any("The MCP server suite failed" in result for result in results)


if __name__ == "__main__":
    sys.exit(main())
