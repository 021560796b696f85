"""A loopback stand-in for wandb's server, for the real client and agent. It knows runs, and grid sweeps."""

import gzip
import itertools
import json
import os
import re
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pytest
import yaml

ENTITY = "someone"


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.requests.append(f"{self.command} {self.path}")
        if server.delays:
            time.sleep(server.delays.pop(0))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        reply = {}
        with server.lock:
            if self.path == "/graphql":
                reply = {"data": server.graphql(**json.loads(body))}
            elif self.path.endswith("/file_stream"):
                reply = server.stream(self.path.split("/")[-2], json.loads(body))
        content = json.dumps(reply).encode()
        self.send_response(server.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.lock = f"http://127.0.0.1:{self.server_port}", threading.Lock()
        self.requests, self.delays, self.status = [], [], 200  # `delays` holds the seconds that the next replies take
        self.runs = defaultdict(lambda: {"history": [], "summary": {}, "exit": None})
        self.sweep, self.sweep_project, self.points = None, None, []
        self.should_stop = lambda run: False

    def handle_error(self, *_):
        pass  # a client that did not wait for a slow reply

    def graphql(self, query, variables=None, **_):
        variables = variables or {}
        if "upsertBucket(" in query:
            name = variables.get("name") or variables["id"]
            run = self.runs[name]
            run.update({key: value for key, value in variables.items() if value})
            bucket = {"id": name, "name": name, "displayName": run.get("displayName"), "sweepName": run.get("sweep")}
            bucket["project"] = project(run["project"], run.get("entity", ENTITY))
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if "RunResumeStatus" in query:
            model = project(variables["project"], variables.get("entity") or ENTITY)
            return {"model": {**model, "bucket": self.resume_status(variables["name"])}}
        if "RunStoppedStatus" in query:
            return {"project": {"run": {"stopped": False}}}
        if "createRunFiles(" in query:
            files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in variables["files"]]
            return {"createRunFiles": {"runID": variables["run"], "uploadHeaders": [], "files": files}}
        if "query ArtifactType" in query:
            return {"project": {"artifact": None}}
        if "createArtifact(" in query:  # the table of scores, which this server claims to have already
            artifact = {"id": "table", "state": "COMMITTED", "artifactSequence": {"latestArtifact": None}}
            return {"createArtifact": {"artifact": artifact}}
        if "upsertSweep(" in query:
            self.sweep, self.sweep_project = yaml.safe_load(variables["config"]), variables["projectName"]
            axes = {key: entry.get("values") or [entry["value"]] for key, entry in self.sweep["parameters"].items()}
            points = [dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values())]
            self.points = list(enumerate(points[: self.sweep.get("run_cap")]))
            sweep = {"name": "sweep1", "project": project(self.sweep_project)}
            return {"upsertSweep": {"sweep": sweep, "configValidationWarnings": []}}
        if "sweep(sweepName" in query:
            sweep = {"name": "sweep1", "state": "RUNNING", "config": yaml.safe_dump(self.sweep), "runs": {"edges": []}}
            return {"project": {"sweep": sweep}}
        if "createAgent(" in query:
            return {"createAgent": {"agent": {"id": "agent"}}}
        if "agentHeartbeat(" in query:
            commands = self.commands(json.loads(variables["runState"]))
            return {"agentHeartbeat": {"agent": {"id": "agent"}, "commands": json.dumps(commands)}}
        if re.search(r"\bviewer\b", query):
            viewer = {"id": "1", "entity": ENTITY, "username": ENTITY, "flags": "{}", "teams": {"edges": []}}
            return {"viewer": viewer, "serverInfo": {"cliVersionInfo": {"max_cli_version": "1.0.0"}}}
        return {"serverInfo": {"features": []}}

    def resume_status(self, name):
        if name not in self.runs:
            return None
        run = self.runs[name]
        return {
            **dict.fromkeys(("id", "name", "displayName"), name),
            **dict.fromkeys(("eventsLineCount", "logLineCount"), 0),
            "historyLineCount": len(run["history"]),
            "historyTail": json.dumps([json.dumps(row) for row in run["history"][-1:]]),
            "eventsTail": "[]",
            "summaryMetrics": json.dumps(run["summary"]),
            "config": run.get("config", "{}"),
            "wandbConfig": '{"t": {}}',
            "tags": run.get("tags", []),
        }

    def commands(self, running):
        if running:
            return [{"type": "stop", "run_id": name} for name in running if self.should_stop(self.runs[name])]
        if not self.points:
            return [{"type": "exit"}]
        number, point = self.points.pop(0)
        arguments = {key: {"value": value} for key, value in point.items()}
        return [{"type": "run", "run_id": f"trial{number}", "program": self.sweep["program"], "args": arguments}]

    def stream(self, name, message):
        run, files = self.runs[name], message.get("files", {})
        if history := files.get("wandb-history.jsonl"):
            run["history"][history["offset"] :] = map(json.loads, history["content"])
        if summary := files.get("wandb-summary.json"):
            run["summary"] = json.loads(summary["content"][-1])
        if message.get("complete"):
            run["exit"] = message["exitcode"]
        return {"exitcode": None, "limits": {}}


def project(name, entity=ENTITY):
    return {"id": name, "name": name, "entity": {"id": entity, "name": entity}}


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The server, with an account on it, in a working folder with no wandb settings. The tests' proxy bars all else."""
    import wandb

    from holder.training.logging import tracking

    def forget_settings():
        wandb.teardown()
        tracking.offline_reason.cache_clear()
        tracking._announced.clear()

    monkeypatch.chdir(tmp_path)
    forget_settings()
    with Server() as server, mock.patch.dict(os.environ):  # wandb itself sets variables too
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            del os.environ[name]
        os.environ.update(WANDB_BASE_URL=server.url, WANDB_API_KEY="0" * 40, WANDB_ERROR_REPORTING="false")
        os.environ.update({f"WANDB_{name}_DIR": str(tmp_path / "home") for name in ("CONFIG", "CACHE", "DATA")})
        os.environ.update(NETRC=str(tmp_path / "netrc"), WANDB__DISABLE_STATS="true", WANDB__DISABLE_META="true")
        server.new_command = forget_settings
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        forget_settings()
        server.shutdown()
