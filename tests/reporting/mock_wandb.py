"""As much of the W&B service as its real client needs, on a loopback port."""

import gzip
import json
import os
import re
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import wandb

KEY = "k" * 40
TEAM = {"id": "e", "name": "team"}


class Service(ThreadingHTTPServer):
    """A method for each GraphQL operation that needs an answer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.up = threading.Event()
        """While it is clear, requests hang, as behind a firewall that drops them."""
        self.up.set()
        self.has_rows, self.refuses_key = threading.Event(), False
        self.received, self.uploads = [], {}
        self.runs, self.history, self.summaries = {}, defaultdict(list), {}
        self.projects, self.views, self.artifacts, self.inputs = set(), [], [], defaultdict(list)

    def handle_error(self, *_):
        pass  # Clients that gave up during an outage.

    def Viewer(self, _):
        return {"viewer": {"id": "u", "entity": "team", "username": "me", "flags": "{}", "teams": {"edges": []}}}

    GetDefaultEntity = Viewer

    def UpsertBucket(self, given):
        name = given.get("name") or given["id"]
        run = self.runs.setdefault(name, {})
        run |= {key: value for key, value in given.items() if value is not None}
        project = {"id": "p", "name": run["project"], "entity": TEAM}
        return {"upsertBucket": {"bucket": {"id": name, "name": name, "project": project}, "inserted": True}}

    def RunResumeStatus(self, given):
        name, bucket = given["name"], None
        if name in self.runs:
            rows = self.history[name]
            bucket = {
                "id": name,
                "name": name,
                "config": self.runs[name]["config"],
                "tags": self.runs[name]["tags"],
                "historyLineCount": len(rows),
                "logLineCount": 0,
                "eventsLineCount": 0,
                "eventsTail": "[]",
                "historyTail": json.dumps([json.dumps(row) for row in rows[-1:]]),
                "summaryMetrics": json.dumps(self.summaries.get(name, {})),
                "wandbConfig": '{"t": 1}',
            }
        return {"model": {"id": "p", "name": given["project"], "entity": TEAM, "bucket": bucket}}

    def CreateRunFiles(self, given):
        files = [{"name": name, "uploadUrl": f"{self.url}/files/{name}"} for name in given["files"]]
        return {"createRunFiles": {"runID": given["run"], "uploadHeaders": [], "files": files}}

    def ArtifactType(self, _):
        return {"project": None}

    def CreateArtifact(self, given):
        self.artifacts.append(given["input"])
        name = given["input"]["artifactCollectionName"]
        return {"createArtifact": {"artifact": {"id": name, "state": "PENDING", "artifactSequence": {}}}}

    def CreateArtifactManifest(self, given):
        file = {"id": "f", "uploadUrl": f"{self.url}/manifests/{len(self.received)}", "uploadHeaders": []}
        return {"createArtifactManifest": {"artifactManifest": {"id": "m", "file": file}}}

    def UpdateArtifactManifest(self, given):
        return {"updateArtifactManifest": self.CreateArtifactManifest(given)["createArtifactManifest"]}

    def CreateArtifactFiles(self, given):
        nodes = [
            {"uploadUrl": f"{self.url}/{file['artifactID']}/{file['name']}", "artifact": {"id": file["artifactID"]}}
            for file in given["input"]["artifactFiles"]
        ]
        return {"createArtifactFiles": {"files": {"edges": [{"node": node} for node in nodes]}}}

    def UseArtifact(self, given):
        given = given.get("input", given)
        self.inputs[given["runName"]].append(given["artifactID"])
        return {"useArtifact": {"artifact": {"id": given["artifactID"]}}}

    def ArtifactMembershipByName(self, given):
        name = given["name"].partition(":")[0]
        if not any(each["artifactCollectionName"] == name for each in self.artifacts):
            return {"project": {"artifactCollectionMembership": None}}
        project = {"id": "p", "internalId": "p", "name": given["project"], "entity": TEAM}
        collection = {"__typename": "ArtifactSequence", "name": name, "project": project}
        common = {"id": name, "versionIndex": 0, "createdAt": "2026-01-01T00:00:00", "aliases": []}
        artifact = {
            **dict.fromkeys(("description", "metadata", "historyStep", "commitHash", "updatedAt")),
            "artifactSequence": collection,
            "artifactType": {"name": "model"},
            "state": "COMMITTED",
            "tags": [],
            "ttlDurationSeconds": 0,
            "ttlIsInherited": True,
            "size": 1,
            "digest": "d",
            "fileCount": 2,
            **common,
        }
        membership = {**common, "artifactCollection": collection, "artifact": artifact}
        return {"project": {"artifactCollectionMembership": membership}}

    def CreateProject(self, given):
        self.projects.add(given["input"]["name"])
        return {}

    def FindView(self, given):
        if given["project"] not in self.projects:
            return {"project": None}
        own = [view for view in self.views if (view["projectName"], view["name"]) == (given["project"], given["view"])]
        return {"project": {"allViews": {"edges": [{"node": {"id": view["id"]}} for view in own]}}}

    def UpsertView2(self, given):
        """Without an id it adds a view, whatever its name."""
        assert given["projectName"] in self.projects
        if "id" not in given:
            self.views.append(given := given | {"id": str(len(self.views))})
        self.views[int(given["id"])] = given
        return {"upsertView": {"view": {"id": given["id"], "name": given["name"]}, "inserted": True}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        service, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not service.up.is_set():
            return service.up.wait()
        if service.refuses_key:
            return self.reply({"errors": [{"message": "user is not logged in"}]}, 401)
        service.received.append(body := gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
        if self.command == "PUT":
            service.uploads[self.path] = body
        elif self.path == "/graphql":
            request = json.loads(body)
            name, given = re.search(r"(?:query|mutation)\s+(\w+)", request["query"])[1], request.get("variables")
            return self.reply({"data": getattr(service, name, lambda _: {})(given)})
        elif self.path.endswith("/file_stream"):
            run, files = self.path.split("/")[-2], json.loads(body).get("files") or {}
            if rows := files.get("wandb-history.jsonl"):
                service.history[run][rows["offset"] :] = map(json.loads, rows["content"])
                service.has_rows.set()
            if summary := files.get("wandb-summary.json"):
                service.summaries[run] = json.loads(summary["content"][-1])
        return self.reply({})

    do_PUT = do_GET = do_POST

    def reply(self, value, status=200):
        self.send_response(status)
        self.send_header("Content-Length", len(body := json.dumps(value).encode()))
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(home, *, key=KEY):
    """Yields the service. Meanwhile it is the only address that wandb knows, and `home` its only folder."""
    with Service() as service:
        threading.Thread(target=service.serve_forever, args=(0.01,), daemon=True).start()
        variables = {name: value for name, value in os.environ.items() if not name.startswith("WANDB_")}
        variables |= dict.fromkeys(("WANDB_BASE_URL", "WANDB__STATS_COREWEAVE_METADATA_BASE_URL"), service.url)
        folders = ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DIR", "XDG_DATA_HOME")
        variables |= dict.fromkeys(folders, str(home)) | {"NETRC": str(home / "netrc"), "no_proxy": "127.0.0.1"}
        variables |= {"WANDB_ERROR_REPORTING": "false", **({"WANDB_API_KEY": key} if key else {})}
        wandb.teardown()
        with patch.dict(os.environ, variables, clear=True):
            try:
                yield service
            finally:
                service.up.set()
                wandb.teardown()
        service.shutdown()
