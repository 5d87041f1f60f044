"""Network, database and DNS services. python stand_in.py [SECONDS TO BUILD A DATABASE]"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.request import Request, urlopen

BUILD_SECONDS = float(sys.argv[1]) if len(sys.argv) > 1 else 5


def call_back(url: str, network: str) -> None:
    print(f"The database in {network} is ready", flush=True)
    body = json.dumps({"result": {"address": "10.0.0.12"}}).encode()
    urlopen(Request(url, body, {"Content-Type": "application/json"}), timeout=30).close()


class StandIn(BaseHTTPRequestHandler):
    def serve(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        print(self.command, self.path, json.dumps(body), flush=True)
        if self.headers["Authorization"] != "Bearer example-token":
            self.answer(401, {"error": "Wrong token."})
        elif self.path == "/networks":
            self.answer(201, {"id": "net-42", "range": "10.0.0.0/24"})
        elif self.path == "/databases":
            url = self.headers["Taskmill-Callback-Url"]
            threading.Timer(BUILD_SECONDS, call_back, (url, body["network"])).start()
            self.answer(202, {"status": "building"})
        elif self.path == "/records":
            self.answer(201, {"name": body["name"], "address": body["address"]})
        else:
            self.answer(200, {"deleted": self.path})

    do_POST = do_DELETE = serve

    def answer(self, status: int, body: dict[str, Any]) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


with ThreadingHTTPServer(("127.0.0.1", 8802), StandIn) as server:
    print("The services are at http://127.0.0.1:8802", flush=True)
    server.serve_forever()
