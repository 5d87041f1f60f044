"""A shop with a megabyte of orders a day. python stand_in.py [DAYS]"""

import json
import sys
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

DAYS = int(sys.argv[1]) if len(sys.argv) > 1 else 30
PRICES = {"kettle": 3500, "teapot": 2200, "mug": 900}


def orders(day: str) -> list[dict[str, Any]]:
    return [
        {"id": f"{day}-{product}-{number}", "product": product, "cents": cents}
        for product, cents in PRICES.items()
        for number in range(5500)
    ]


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        days = [str(date(2026, 1, 1) + timedelta(number)) for number in range(DAYS)]
        body = days if self.path == "/days" else orders(self.path.split("/")[2])
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


with ThreadingHTTPServer(("127.0.0.1", 8803), StandIn) as server:
    print("The shop is at http://127.0.0.1:8803", flush=True)
    server.serve_forever()
