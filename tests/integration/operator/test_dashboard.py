"""The dashboards' queries on a real Prometheus, which scrapes a stand-in for the exporter."""

import contextlib
import functools
import http.server
import json
import re
import threading

import pytest
import requests
import yaml

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._dcgm import counters, dashboard
from support.operator import program
from support.operator.server import free_ports, running, until

# An old exporter with a GPU that two pods share, and a new one with a GPU in two MIG instances.
SERIES = {
    'Hostname="old.lan",gpu="0",pod="a"': 10,
    'Hostname="old.lan",gpu="0",pod="b"': 10,
    'Hostname="old.lan",gpu="1"': 0,
    'hostname="new",gpu="0",GPU_I_ID="1"': 30,
    'hostname="new",gpu="0",GPU_I_ID="2"': 30,
}


class Exporter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        names = [name for name, (kind, _) in counters.DEFAULT.items() if kind != "label"]
        text = "".join(f"{name}{{{labels}}} {value}\n" for name in names for labels, value in SERIES.items())
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(text.encode())


def ask(port, expression):
    with requests.Session() as session:
        session.trust_env = False
        answer = session.post(f"http://127.0.0.1:{port}/api/v1/query", {"query": expression}, timeout=60).json()
    assert answer["status"] == "success", answer
    return {tuple(sorted(row["metric"].items())): float(row["value"][1]) for row in answer["data"]["result"]}


@pytest.fixture(scope="module")
def query(tmp_path_factory):
    folder, (port,) = tmp_path_factory.mktemp("prometheus"), free_ports(1)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Exporter) as exporter:
        threading.Thread(target=exporter.serve_forever, daemon=True).start()
        targets = [{"targets": [f"127.0.0.1:{exporter.server_port}"]}]
        job = {"job_name": "dcgm", "scrape_interval": "3s", "static_configs": targets}
        (folder / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [job]}))

        def scraped():
            with contextlib.suppress(OSError, ValueError):
                return ask(port, "DCGM_FI_DEV_GPU_TEMP")

        with running([program("prometheus"), f"--web.listen-address=127.0.0.1:{port}"], folder):
            until(scraped, "the first scrape")
            yield functools.partial(ask, port)
        exporter.shutdown()


def answers(query, panels, hosts=".+"):
    return {panel["title"]: query(panel["targets"][0]["expr"].replace("${host:pipe}", hosts)) for panel in panels}


def test_every_panel_counts_each_gpu_once_under_either_host_label(query):
    found = answers(query, dashboard.grafana()["panels"])
    assert found == answers(query, [panel for row in dashboard.console()["rows"] for panel in row["panels"]])
    figures = {title: found.pop(title)[()] for title in ("GPUs", "Total power", "Hottest GPU", "GPUs with an XID")}
    assert list(figures.values()) == [3, 40, 30, 2]
    gpus = [(("gpu", gpu), ("host", host)) for host, gpu in (("old.lan", "0"), ("old.lan", "1"), ("new", "0"))]
    assert found.pop("Memory used") == dict(zip(gpus, [10 << 20, 0, 60 << 20]))
    assert found.pop("SM clock") == dict(zip(gpus, [10e6, 0, 30e6]))
    assert list(found.values()) == [dict(zip(gpus, [10, 0, 30]))] * 6


def test_the_node_chooser_lists_and_filters(query):
    board = dashboard.grafana()
    source, host = board["templating"]["list"]
    listed = query(re.fullmatch(r"query_result\((.*)\)", host["query"])[1])
    assert set(listed) == {(("host", "old.lan"),), (("host", "new"),)}
    assert answers(query, board["panels"], "old.lan")["GPUs"] == {(): 2}
    assert set(re.findall(r"\$\{(\w+)", json.dumps(board))) == {source["name"], host["name"]}
