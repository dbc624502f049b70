import json
import random

from acp_server.models.genai_client import BodyEncoder


def test_a_body_is_exact_however_the_history_changed_since_the_last():
    rng, encoder, contents = random.Random(7), BodyEncoder(), []
    for step in range(300):
        start = rng.randint(0, len(contents))
        texts = [f'{step} "é" %b \udc80\n{n}' for n in range(rng.randint(0, 3))]
        contents[start : start + rng.randint(0, 2)] = [{"role": "user", "parts": [{"text": text}]} for text in texts]
        others = {"systemInstruction": {"parts": [{"text": f"{step}%"}]}} if step % 2 else {}
        body = {"contents": list(contents), **others}

        assert json.loads(encoder.encode(body)) == body
