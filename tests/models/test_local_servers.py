"""Real llama.cpp and Ollama, each serving a real model. CONTRIBUTING.md says how to run these.

They check the exchange, and only print the answers (with `-s`), which depend on the model.
"""

import contextlib
import json
import os
import socket
import subprocess

import httpx2
import pytest

from tests.support.project import without_access
from tests.support.requirements import requires, unavailable
from tests.support.waiting import until

GGUF = os.environ.get("ACP_TESTS_GGUF")
THREADS = os.environ.get("ACP_TESTS_THREADS", "1")
SECONDS, WINDOW, MOST_TOKENS = 1500, 4096, 60
#: ChatML with a place for tools, which SmolLM2's own template lacks.
HOW_TO_CALL = 'To use a tool, reply only with <tool_call>{"name": "NAME", "arguments": {"KEY": "VALUE"}}</tool_call>'
JINJA = (
    "{% for m in messages %}<|im_start|>{{ 'user' if m.role == 'tool' else m.role }}\n{{ m.content or '' }}"
    "{% if loop.first and tools %}\n\nTools:\n{% for t in tools %}{{ t.function | tojson }}\n{% endfor %}"
    + HOW_TO_CALL
    + "{% endif %}{% for c in m.tool_calls or [] %}"
    '<tool_call>{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}</tool_call>'
    "{% endfor %}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
GO_TEMPLATE = (
    "<|im_start|>system\n{{ .System }}{{ if .Tools }}\n\nTools:\n{{ range .Tools }}{{ json .Function }}\n{{ end }}"
    + HOW_TO_CALL
    + '{{ end }}<|im_end|>\n{{ range .Messages }}{{ if ne .Role "system" }}'
    '<|im_start|>{{ if eq .Role "tool" }}user{{ else }}{{ .Role }}{{ end }}\n{{ .Content }}{{ range .ToolCalls }}'
    '<tool_call>{"name": "{{ .Function.Name }}", "arguments": {{ json .Function.Arguments }}}</tool_call>'
    "{{ end }}<|im_end|>\n{{ end }}{{ end }}<|im_start|>assistant\n"
)

pytestmark = pytest.mark.local_servers


@pytest.fixture
def port(project):
    if not GGUF:
        unavailable("gguf", "ACP_TESTS_GGUF does not name a model's file")
    without_access(project.env)
    del project.env["GEMINI_MODEL"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.asynccontextmanager
async def serving(command, env, health):
    def is_up():
        assert server.poll() is None, f"{command[0]} has exited."
        with contextlib.suppress(httpx2.TransportError):
            return httpx2.get(health, trust_env=False).is_success

    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as server:
        try:
            await until(is_up, timeout=SECONDS)
            yield
        finally:
            server.terminate()


async def hold_a_turn(project, launch, **settings):
    project.write("~/.gemini/settings.json", json.dumps(settings | {"model": {"requestTimeoutMs": SECONDS * 1000}}))
    project.write("note.txt", "The password is walnut.\n")
    editor = await launch()

    stop = await editor.prompt("Use read_file to read note.txt.", timeout=SECONDS)

    usage = editor.updates("usage_update")
    print(f"\n{stop}: {editor.said!r}\n{[(card['title'], card['status']) for card in editor.cards]}\n{usage}")
    assert stop in ("end_turn", "max_tokens")
    assert 0 < usage[-1]["used"] < usage[-1]["size"] == WINDOW
    assert "has cut the prompt" not in editor.said


async def test_llama_cpp_serves_a_turn(project, launch, port):
    requires("llama-server")
    address = f"http://127.0.0.1:{port}"
    models = {"small": {"contextWindow": WINDOW, "options": {"max_tokens": MOST_TOKENS, "temperature": 0}}}
    providers = {"llama": {"baseUrl": f"{address}/v1", "models": models}}
    command = ["llama-server", "-m", GGUF, "--host", "127.0.0.1", "--port", str(port), "-c", str(WINDOW), "-t", THREADS]

    async with serving([*command, "--offline", "--jinja", "--chat-template", JINJA], project.env, f"{address}/health"):
        await hold_a_turn(project, launch, acpServer={"providers": providers})


async def test_ollama_serves_a_turn_and_tells_its_window(project, launch, port):
    requires("ollama")
    project.env.update(OLLAMA_HOST=f"127.0.0.1:{port}", GEMINI_MODEL="ollama/small")
    env = project.env | {"OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": str(WINDOW)}
    parameters = {"num_thread": THREADS, "num_predict": MOST_TOKENS, "temperature": 0}
    lines = [f"FROM {GGUF}", f'TEMPLATE """{GO_TEMPLATE}"""', *(f"PARAMETER {k} {v}" for k, v in parameters.items())]
    recipe = project.write("~/Modelfile", "\n".join(lines))

    async with serving(["ollama", "serve"], env, f"http://127.0.0.1:{port}/api/version"):
        subprocess.run(["ollama", "create", "small", "-f", recipe], env=env, check=True, capture_output=True)
        await hold_a_turn(project, launch)
