"""Serves genv's metrics on one address, from what `gpufleet genv-usage` gathers.

`genv monitor` listens on all addresses, and crashes when a GPU is lost or in MIG mode.
"""

import argparse
import importlib
import json
import subprocess
import time

# They exist only in genv's own environment.
genv, metrics, exporter = map(importlib.import_module, ("genv", "genv.metrics", "prometheus_client"))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("address")
    parser.add_argument("--port", type=int)
    parser.add_argument("--interval", type=int)
    parser.add_argument("--config-dir")
    options = parser.parse_args()
    for collector in (exporter.GC_COLLECTOR, exporter.PLATFORM_COLLECTOR, exporter.PROCESS_COLLECTOR):
        exporter.REGISTRY.unregister(collector)
    exporter.start_http_server(options.port, addr=options.address)
    metrics.publish_config_files(options.config_dir, prometheus_exporter_port=options.port)
    collection = metrics.Collection(metrics.SPECS)
    while True:
        usage = json.loads(subprocess.check_output(["/usr/local/bin/gpufleet", "genv-usage"], timeout=300))
        snapshot = json.loads(json.dumps(usage["snapshot"]), cls=genv.JSONDecoder)
        system = genv.System(genv.System.Genv(installed=True), [genv.System.Device(**one) for one in usage["readings"]])
        answering = {(str(device.index),) for device in system.devices}
        for metric in collection:
            if metric.spec.type == metrics.Type.Device:
                for labels in set(metric.label_sets()) - answering:
                    metric.remove(*labels)
        collection.cleanup(system, snapshot)
        collection.update(system, snapshot)
        time.sleep(options.interval)


if __name__ == "__main__":
    main()
