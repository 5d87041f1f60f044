"""A flaky billing API, and a receiver for the job's webhook."""

import json
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

lock = threading.Lock()
morning = threading.Event()
charges: dict[str, str] = {}  # The customer, by idempotency key.
requests: Counter[str] = Counter()  # By customer.
busy: Counter[str] = Counter()  # Requests under way, by tenant.
overlaps: list[str] = []


def charge(customer: str, key: str) -> tuple[int, dict[str, Any]]:
    requests[customer] += 1
    kind, first = int(customer) % 20, requests[customer] == 1
    if kind == 1 and first:
        return 429, {"error": "Slow down."}
    if kind == 2 and not morning.is_set():
        return 402, {"error": "The card was declined."}
    charges[key] = customer
    # The worst kind of fault: the money is taken, and the caller hears of an error.
    if (kind == 3 and first) or (kind == 4 and not morning.is_set()):
        return 500, {"error": "Something went wrong."}
    return 201, {"id": f"ch_{customer}"}


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        with lock:
            charged = len(set(charges.values()))
            ledger = {"charged": charged, "charged_twice": len(charges) - charged}
            self.answer(200, ledger | {"requests": requests.total(), "overlaps": len(overlaps)})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        if self.path == "/morning":
            morning.set()
            self.answer(200, {"morning": True})
        elif self.path == "/finished":
            job = body["data"]
            print(f"Job {job['id']} ended in {job['status']}: {job['counts']}", flush=True)
            self.answer(200, {})
        else:
            with lock:
                if busy[body["tenant"]]:
                    overlaps.append(body["tenant"])
                busy[body["tenant"]] += 1
            time.sleep(0.1)
            with lock:
                busy[body["tenant"]] -= 1
                self.answer(*charge(body["customer"], self.headers["Idempotency-Key"]))

    def answer(self, status: int, body: dict[str, Any]) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(f"{json.dumps(body)}\n".encode())


with ThreadingHTTPServer(("127.0.0.1", 8801), StandIn) as server:
    print("The billing API is at http://127.0.0.1:8801", flush=True)
    server.serve_forever()
