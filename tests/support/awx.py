"""A stand-in for AWX's REST API, on loopback. It enforces the rules of AWX's source as of October 2024.

The names in comments are those of that source. It is stricter in one way: a field that AWX would silently drop is
refused, so that a typing error in our data fails a test.
"""

import base64
import functools
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import yaml

from support import ROOT

TOKEN = "s3cret-token"
LOGIN = ("admin", "pass:wörd")
NODES = "workflow_job_template_nodes"
EDGES = ("success_nodes", "failure_nodes", "always_nodes")
SURVEY_TYPES = {
    **dict.fromkeys(("text", "textarea", "password", "multiplechoice", "multiselect"), str),
    "integer": int,
    "float": (float, int),
}
# Fields that a node or schedule may set only if its template asks for them at launch.
PROMPTS = ("job_type", "limit", "diff_mode", "forks", "job_slice_count")
_TEMPLATE = {
    "name": "",
    "description": "",
    "organization": None,
    "inventory": None,
    "extra_vars": "",
    "survey_enabled": False,
    "allow_simultaneous": False,
    "ask_variables_on_launch": False,
    "ask_limit_on_launch": False,
}
_LAUNCH = {"unified_job_template": None, "extra_data": {}, **dict.fromkeys(PROMPTS)}
FIELDS = {
    "organizations": {"name": ""},
    "inventories": {"name": "", "organization": None},
    "credentials": {"name": "", "organization": None, "kind": ""},
    "execution_environments": {"name": "", "organization": None, "image": ""},
    "projects": {
        **dict.fromkeys(("name", "scm_type", "scm_url", "scm_branch"), ""),
        **dict.fromkeys(("organization", "credential", "default_environment")),
    },
    "job_templates": {
        **_TEMPLATE,
        **{f"ask_{name}_on_launch": False for name in PROMPTS},
        "project": None,
        "playbook": "",
        "job_type": "run",
        "limit": "",
        "forks": 0,
        "job_slice_count": 1,
        "diff_mode": False,
        "become_enabled": False,
    },
    "workflow_job_templates": _TEMPLATE,
    "workflow_approval_templates": {"name": "", "description": "", "timeout": 0},
    NODES: {"identifier": "", "workflow_job_template": None, **_LAUNCH},
    "schedules": {"name": "", "description": "", "rrule": "", "enabled": True, **_LAUNCH},
}
_UNIQUE = {NODES: ("identifier", "workflow_job_template"), "schedules": ("name", "unified_job_template")}
_PLAYBOOK = re.compile(r"^\s*?-?\s*?(?:hosts|(ansible\.builtin\.)?(include|import_playbook)):", re.MULTILINE)


class Refused(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def demand(condition, message, status=400):
    if not condition:
        raise Refused(message, status)


@functools.cache
def playbooks_in(project):
    """skip_directory and could_be_playbook."""
    found = []
    for folder, folders, names in os.walk(project):
        skipped = ("roles", "tasks", "group_vars", "host_vars")
        folders[:] = [name for name in folders if name not in skipped and not name.startswith(".")]
        files = [Path(folder, name) for name in names if name.endswith((".yml", ".yaml"))]
        found += [str(path.relative_to(project)) for path in files if _PLAYBOOK.search(path.read_text())]
    return found


def asks_for_galaxy(project):
    """project_update.yml installs these at each sync. This AWX, like many, cannot reach Galaxy."""
    return any(list((project / folder).glob("requirements.y*ml")) for folder in (".", "roles", "collections"))


def check_survey(survey):
    """JobTemplateSurveySpec._validate_spec_data."""
    for field, kind in (("name", str), ("description", str), ("spec", list)):
        demand(isinstance(survey.get(field), kind), f"Field '{field}' is missing from survey spec.")
    demand(survey["spec"], "'spec' doesn't contain any items.")
    variables = [question.get("variable") for question in survey["spec"]]
    demand(len(set(variables)) == len(variables), "'variable' duplicated in survey question.")
    for question in survey["spec"]:
        for field, kind in (("type", str), ("question_name", str), ("variable", str), ("required", bool)):
            demand(isinstance(question.get(field), kind), f"'{field}' missing from survey question {question}")
        demand(question["type"] in SURVEY_TYPES, f"'{question['type']}' is not one of the allowed question types.")
        default = question.get("default", "")
        demand(default == "" or isinstance(default, SURVEY_TYPES[question["type"]]), "Default value has another type.")
        demand(all(isinstance(question.get(key) or 0, int) for key in ("min", "max")), "Limit expected to be integer.")
        if question["type"].startswith("multi"):
            demand("choices" in question, "Survey question must specify choices.")
            demand(default in ("", *question["choices"]), "Default choice must be answered from the choices listed.")


def answer_fits(question, value):
    """SurveyJobTemplateMixin._survey_element_validation."""
    if question["type"] == "multiplechoice":
        return value in question["choices"]
    size = len(value) if isinstance(value, str) else value
    return (
        isinstance(value, SURVEY_TYPES[question["type"]])
        and not isinstance(value, bool)
        and question.get("min", size) <= size <= question.get("max", size)
    )


def check_answers(template, answers, required=True):
    """SurveyJobTemplateMixin._accept_or_ignore_variables."""
    questions = {one["variable"]: one for one in template["survey"].get("spec", []) if template["survey_enabled"]}
    for name, value in answers.items():
        demand(name in questions or template["ask_variables_on_launch"], f"Variables {name} are not allowed on launch.")
        demand(name not in questions or answer_fits(questions[name], value), f"Value {value!r} does not suit {name}.")
    for name, question in questions.items():
        demand(name in answers or not (required and question["required"]), f"'{name}' value missing")


def check_rrule(rrule):
    """SchedulePreviewSerializer.validate_rrule."""
    starts = re.findall(r"DTSTART(?:;TZID=[^:]+:[0-9]{8}T[0-9]{6}|:[0-9]{8}T[0-9]{6}Z)", rrule)
    demand(len(starts) == rrule.count("DTSTART") == 1, "One valid DTSTART, with a time zone, is required in rrule.")
    rules = re.findall(r"RRULE:(\S*)", rrule)
    demand(rules and not re.search("EXDATE:|RDATE:", rrule), "One or more rule required in rrule, and no dates.")
    for rule in rules:
        terms = dict(term.split("=") for term in rule.split(";"))
        demand("INTERVAL" in terms, "INTERVAL required in rrule")
        demand(terms.get("FREQ") in ("MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"), "Bad FREQ")
        demand(not {"COUNT", "UNTIL"} <= terms.keys(), "RRULE may not contain both COUNT and UNTIL")


class Awx:
    """`repositories` maps an scm_url to its playbooks. `allowed_writes` cuts a load short."""

    def __init__(self, tls=None):
        self._tls = tls
        self.objects = {}
        self.writes = []
        self.allowed_writes = None
        self.repositories = {"https://git.example.org/gpufleet.git": list(playbooks_in(ROOT))}
        self.canned = None
        organization = self.create("organizations", {"name": "Default"})["id"]
        self.create("inventories", {"name": "Datacentre", "organization": organization})
        self.create("credentials", {"name": "GPU hosts", "kind": "ssh", "organization": organization})
        self.create("credentials", {"name": "Cluster", "kind": "kubernetes"})

    def __enter__(self):
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.awx = self
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,))
        self._thread.start()
        address = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.env = {"CONTROLLER_HOST": address, "CONTROLLER_OAUTH_TOKEN": TOKEN}
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._thread.join()
        self._server.server_close()

    def all(self, kind, **filters):
        found = [item for item in self.objects.values() if item["type"] == kind]
        return [item for item in found if all(str(item[name]) == str(value) for name, value in filters.items())]

    def named(self, name):
        kinds = ("job_templates", "workflow_job_templates", "schedules")
        (found,) = (one for kind in kinds for one in self.all(kind, name=name))
        return found

    def create(self, kind, body):
        item = {"id": len(self.objects) + 1, "type": kind, "survey": {}, "credentials": [], **FIELDS[kind]}
        return self.save({**item, **{edge: [] for edge in EDGES}}, body)

    def save(self, old, body):
        kind, item = old["type"], {**old, **body}
        for name, value in body.items():
            demand(name in FIELDS[kind], f"{kind} have no field {name}.")
            default = FIELDS[kind][name]
            demand(default is None or type(value) is type(default), f"{name} has the wrong type.")
            demand(default is not None or name in PROMPTS or value in self.objects, f"Invalid pk for {name}.")
        key = _UNIQUE.get(kind, [name for name in ("name", "organization") if name in item])
        demand(item[key[0]], f"{key[0]}: This field is required.")
        twins = [other for other in self.all(kind, **{name: item[name] for name in key}) if other["id"] != item["id"]]
        demand(not twins or kind in ("credentials", "workflow_approval_templates"), f"{key} already exists.")
        demand(isinstance(yaml.safe_load(item.get("extra_vars", "")) or {}, dict), "extra_vars is not a dictionary.")
        if kind == "job_templates":
            self._check_job_template(item)
        elif kind in (NODES, "schedules"):
            self._check_launch(item)
        elif kind == "projects" and (item["id"] not in self.objects or body.keys() & {"scm_url", "scm_branch"}):
            item.update(status="pending", playbooks=item.get("playbooks", []))
        self.objects[item["id"]] = item
        return item

    def _check_job_template(self, item):
        """JobOptionsSerializer.validate and JobTemplateSerializer.validate."""
        demand(item["project"], "Job Templates must have a project assigned.")
        demand(item["inventory"], "You must either set a default value or ask to prompt on launch.")
        project = self.objects[item["project"]]
        demand(item["playbook"] in project["playbooks"], "Playbook not found for project.")
        demand(item["job_type"] in ("run", "check"), "job_type is not a valid choice.")
        item["organization"] = project["organization"]

    def _check_launch(self, item):
        """LaunchConfigurationBaseSerializer.validate."""
        template = self.objects.get(item["unified_job_template"])
        if item["type"] == "schedules":
            demand(template, "unified_job_template: This field is required.")
            check_rrule(item["rrule"])
        if template is None:
            item.update(dict.fromkeys(PROMPTS), extra_data={})
        elif template["type"] != "workflow_approval_templates":
            check_answers(template, item["extra_data"], required=item["type"] == "schedules")
            for name in PROMPTS:
                asked = item[name] in (None, template.get(name)) or template.get(f"ask_{name}_on_launch")
                demand(asked, f"{name}: Field is not configured to prompt on launch.")

    def answer(self, method, path, query, body):
        match = re.fullmatch(r"/api/(?:controller/)?v2/(\w+)/(?:([0-9]+)/(?:(\w+)/)?)?", path)
        demand(match and match[1] in FIELDS, "The requested resource could not be found.", 404)
        kind, number, relation = match.groups()
        if method != "GET":
            demand(self.allowed_writes is None or len(self.writes) < self.allowed_writes, "Try again later.", 503)
            self.writes.append((method, path))
        if not number:
            query.pop("page_size", None)
            demand(query.keys() <= FIELDS[kind].keys(), "Invalid field name in the filter.")
            return {"results": self.all(kind, **query)} if method == "GET" else self.create(kind, body)
        demand(self.all(kind, id=number), "Not found.", 404)
        item = self.objects[int(number)]
        if relation:
            return self._related(method, item, relation, body)
        if method == "PATCH":
            return self.save(item, body)
        if item.get("status") == "running":
            playbooks = None if asks_for_galaxy(ROOT) else self.repositories.get(item["scm_url"])
            item.update({"status": "failed"} if playbooks is None else {"status": "successful", "playbooks": playbooks})
        elif item.get("status") == "pending":
            item["status"] = "running"
        return item

    def _related(self, method, item, relation, body):
        if method == "GET" and relation in ("playbooks", "survey_spec"):
            return item["playbooks" if relation == "playbooks" else "survey"]
        if method == "GET":
            return {"results": [self.objects[number] for number in item[relation]]}
        if relation == "update":
            item["status"] = "pending"
        elif relation == "survey_spec":
            check_survey(body)
            item["survey"] = body
        elif relation == "create_approval_template":
            item["unified_job_template"] = self.create("workflow_approval_templates", body)["id"]
        elif body.get("disassociate"):
            item[relation].remove(body["id"])
        else:
            self._check_attachment(item, relation, self.objects[body["id"]])
            item[relation].append(body["id"])
        return None

    def _check_attachment(self, item, relation, other):
        """The is_valid_relation of JobTemplateCredentialsList and WorkflowJobTemplateNodeChildrenBaseList."""
        if relation == "credentials":
            kinds = [self.objects[number]["kind"] for number in item["credentials"]]
            demand(other["kind"] not in kinds, f"Cannot assign multiple {other['kind']} credentials.")
            demand(other["kind"] in ("ssh", "vault", "cloud", "net", "kubernetes"), "Cannot assign such a Credential.")
            return
        demand(other["workflow_job_template"] == item["workflow_job_template"], "The nodes are of two workflows.")
        demand(all(other["id"] not in item[edge] for edge in EDGES if edge != relation), "Relationship not allowed.")
        demand(item["id"] not in self.reachable(other["id"]), "Cycle detected.")

    def reachable(self, number):
        children = [child for edge in EDGES for child in self.objects[number][edge]]
        return {number}.union(*map(self.reachable, children))

    def roots(self, workflow):
        nodes = self.all(NODES, workflow_job_template=workflow["id"])
        children = {child for node in nodes for edge in EDGES for child in node[edge]}
        return [node for node in nodes if node["id"] not in children]


class _Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        url, awx = urlsplit(self.path), self.server.awx
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        accepted = (f"Bearer {TOKEN}", "Basic " + base64.b64encode(":".join(LOGIN).encode()).decode())
        try:
            demand(self.headers["Authorization"] in accepted, "Authentication credentials were not provided.", 401)
            demand(not sent or self.headers["Content-Type"] == "application/json", "Unsupported media type.", 415)
            answer = awx.answer(self.command, url.path, dict(parse_qsl(url.query)), json.loads(sent or "{}"))
            status, headers, content = (204, {}, "") if answer is None else (200, {}, json.dumps(answer))
        except Refused as refusal:
            status, headers, content = refusal.status, {}, json.dumps({"detail": str(refusal)})
        status, headers, content = awx.canned or (status, headers, content)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content.encode())}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content.encode())

    do_GET = do_POST = do_PATCH = handle_request

    def log_message(self, *_):
        pass
