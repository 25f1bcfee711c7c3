"""Answers as server.rs does."""
import http.server
import json
import re
import sys
import zlib


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        text = json.dumps([i * i for i in range(int(self.path[1:]) + 1)]).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d" % sum(map(int, re.findall(rb"\d+", zlib.decompress(zlib.compress(text))))))

    def log_message(self, *_):
        pass


host, port = sys.argv[1].split(":")
http.server.ThreadingHTTPServer((host, int(port)), Handler).serve_forever()
