"""As little of W&B's service as the client needs, on loopback."""

import gzip
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROJECT = {"id": "p", "name": "rlexp", "entity": {"id": "e", "name": "team"}}


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.seen, self.status = [], 200
        self.limited = set()
        """Ends of paths, each of which is refused once as too frequent."""
        self.sweep = self.trial = None

    def variables(self, operation):
        requests = [json.loads(body) for path, body in self.seen if path == "/graphql"]
        return [request["variables"] for request in requests if operation in request["query"]]

    def answer(self, query, variables):
        name = variables.get("name")
        if "upsertBucket" in query:
            project = PROJECT | {"name": variables.get("project") or PROJECT["name"]}
            bucket = {"id": "r", "name": name, "project": project}
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if "RunResumeStatus" in query:
            return {"model": PROJECT | {"bucket": self.status_of(name)}}
        if "createRunFiles" in query:
            address = f"http://127.0.0.1:{self.server_port}/upload"
            files = [{"name": file, "uploadUrl": address} for file in variables["files"]]
            return {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": files}}
        if "mutation CreateArtifact(" in query.replace(" (", "("):  # As if it were there already.
            artifact = {"id": "a", "state": "COMMITTED", "artifactSequence": {}}
            return {"createArtifact": {"artifact": artifact}}
        if "createArtifactManifest" in query:
            return {
                "createArtifactManifest": {"artifactManifest": {"id": "m", "file": {"id": "f"}}}
            }
        if "query ArtifactType" in query:
            return {"project": None}
        if "upsertView" in query:
            return {"upsertView": {"view": {"id": "v", "name": name}, "inserted": True}}
        if "SweepWithRuns" in query:
            return {"project": {"sweep": {"config": self.sweep, "runs": {"edges": []}}}}
        if "createAgent" in query:
            return {"createAgent": {"agent": {"id": "g"}}}
        if "agentHeartbeat" in query:
            values, self.trial = {k: {"value": x} for k, x in (self.trial or {}).items()}, None
            order = {"type": "run", "run_id": "trial", "program": "rlexp-train", "args": values}
            return {"agentHeartbeat": {"commands": json.dumps([order] * bool(values))}}
        if "viewer" in query:
            return {"viewer": {"id": "u", "entity": "team", "username": "u"}}
        return {}

    def status_of(self, name):
        if not (rows := history(self, name)):
            return None
        counts = {"historyLineCount": len(rows), "eventsLineCount": 0, "logLineCount": 0}
        tails = {"historyTail": json.dumps([json.dumps(rows[-1])]), "eventsTail": "[]"}
        rest = {"summaryMetrics": json.dumps(rows[-1]), "config": "{}", "wandbConfig": '{"t": 1}'}
        return {"id": "r", "name": name} | counts | tails | rest


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body
        if limits := {end for end in self.server.limited if self.path.endswith(end)}:
            self.server.limited -= limits
            return self.reply(429, {})
        self.server.seen.append((self.path, body.decode(errors="replace")))
        request = json.loads(body) if self.path == "/graphql" else {}
        data = self.server.answer(request.get("query", ""), request.get("variables") or {})
        self.reply(self.server.status, {"data": data})

    do_PUT = do_POST

    def reply(self, status, content):
        answer = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Retry-After", "1")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


def history(server, name):
    bodies = [json.loads(body) for path, body in server.seen if f"/{name}/file_stream" in path]
    parts = [body.get("files", {}).get("wandb-history.jsonl", {}) for body in bodies]
    return [json.loads(line) for part in parts for line in part.get("content", [])]
