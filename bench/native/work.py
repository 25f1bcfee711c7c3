"""Runs slices of work for each line of its input, and answers as ../workloads does."""
import ast
import json
import sys
import time
import zlib

SOURCE = open(ast.__file__, encoding="utf-8").read()
NESTED = {"items": [{"id": i, "tags": [str(i)] * 5} for i in range(500)]}
WORKLOADS = {
    "ast": lambda: len(ast.unparse(ast.parse(SOURCE))),
    "json": lambda: len(json.loads(json.dumps(NESTED))["items"]),
    "zlib": lambda: len(zlib.compress(SOURCE.encode())),
}

for line in sys.stdin:
    name, _, rounds = line.split()
    start = time.process_time_ns()
    checksum = sum(WORKLOADS[name]() for _ in range(int(rounds)))
    print(time.process_time_ns() - start, checksum, flush=True)
