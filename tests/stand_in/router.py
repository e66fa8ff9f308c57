"""Takes turns among its engines as vllm-router does, and asks prefill before decode."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

words, values = [part for word in sys.argv for part in word.split("=", 1)], {}
for word in words:
    if word.startswith("--"):
        flag = values.setdefault(word, [])
    elif values:
        flag.append(word)
prefill = cycle(values.get("--prefill", [None]))
answering = cycle(values.get("--decode") or values["--worker-urls"])


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def ask(self, engine, body):
        headers = {"Authorization": self.headers.get("Authorization", "")}
        request = Request(engine + self.path, body and json.dumps(body).encode(), headers)
        try:
            response = build_opener(ProxyHandler({})).open(request)
        except HTTPError as refusal:
            response = refusal
        return response.status, response.read()

    def reply(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        self.reply(
            *((200, b"") if self.path in ("/health", "/liveness") else self.ask(next(answering), None))
        )

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if first := next(prefill):
            self.ask(first, body | {"max_tokens": 1})
            body["kv_transfer_params"] = {"do_remote_prefill": True}
        self.reply(*self.ask(next(answering), body))


ThreadingHTTPServer((values["--host"][0], int(values["--port"][0])), Handler).serve_forever(0.05)
