"""Answers like vLLM and vLLM-Omni, at once. FAULT scripts what a real one cannot be made to do here."""

import base64
import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

fault = os.environ.get("FAULT", "")
answered = 0


def flag(name):
    words = [part for word in sys.argv for part in word.split("=", 1)]
    return words[words.index(name) + 1]


class Handler(BaseHTTPRequestHandler):
    def reply(self, status, document):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def do_GET(self):
        self.reply(200, {})

    def do_POST(self):
        global answered
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key, speech = os.environ.get("VLLM_API_KEY"), "audio" in request.get("modalities", ())
        answered += 1
        if key and self.headers["Authorization"] != f"Bearer {key}":
            return self.reply(401, {})
        if fault == "hang" or (fault == "talker" and speech) or (fault == "hang-later" and answered > 1):
            time.sleep(600)
        if self.path.endswith("images/generations"):
            return self.reply(
                200, {"data": [{"b64_json": base64.b64encode(json.dumps(request).encode()).decode()}]}
            )
        if "messages" in request and fault == "base-model":
            return self.reply(400, {"error": "there is no chat template"})
        prompt = request.get("prompt") or request["messages"][0]["content"]
        text = ", ".join(map(str, range(1, 20))) if "12" in prompt else f"about {prompt}"
        text = {"gibberish": "13, of of \x1b[2J the the", "empty": text * ("12" in prompt)}.get(fault, text)
        sound = [{"message": {"audio": {"data": base64.b64encode(b"RIFF").decode()}}}] * speech
        return self.reply(200, {"choices": [{"text": text, "message": {"content": text}}, *sound]})


if "bench" in sys.argv:
    done = int(flag("--num-prompts")) - (fault == "drop-one")
    result = {"completed": done, "total_output_tokens": 0 if fault == "empty" else 9}
    result["output_throughput"] = 10.0 * int(flag("--max-concurrency"))
    Path(flag("--result-filename")).write_text(json.dumps(result))
    sys.exit()
print("(StageEngineCoreProc_stage1 pid=1) INFO Starting to load model", flush=True)
if fault == "never-ready":
    time.sleep(600)
ThreadingHTTPServer((flag("--host"), int(flag("--port"))), Handler).serve_forever()
