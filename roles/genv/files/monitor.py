"""Runs `genv monitor` on one address: monitor.py ADDRESS [ARGUMENT...]. genv itself listens on all of them."""

import functools
import importlib
import os
import runpy
import sys

exporter = importlib.import_module("prometheus_client")
vars(exporter)["start_http_server"] = functools.partial(exporter.start_http_server, addr=sys.argv[1])
sys.argv[1] = "monitor"
runpy.run_path(os.path.join(sys.prefix, "bin", "genv"), run_name="__main__")
