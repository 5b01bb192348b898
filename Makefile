# Every target does its own set-up, under .cache/.
CACHE := $(CURDIR)/.cache
DEV := $(CACHE)/dev
UV := $(CACHE)/uv/bin/uv
STAGE := $(CACHE)/stage
STAGED := $(STAGE)/ansible_collections/gpufleet/nvidia
SCENARIOS := $(patsubst extensions/molecule/%/molecule.yml,%,$(wildcard extensions/molecule/*/molecule.yml))

export PATH := $(DEV)/bin:$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/playbooks/collections:$(CACHE)/collections
export ANSIBLE_HOME := $(CACHE)/ansible
export HYPOTHESIS_STORAGE_DIRECTORY := $(CACHE)/hypothesis

.DEFAULT_GOAL := quick
.PHONY: demo quick test setup bytecode lint style stage unit contract integration bench clean

include tools/make/*.mk

demo: $(CACHE)/run/.done
	@ANSIBLE_STDOUT_CALLBACK=gpufleet.nvidia.summary ANSIBLE_INVENTORY_UNPARSED_WARNING=false \
	    ANSIBLE_LOCALHOST_WARNING=false $(CACHE)/run/bin/ansible-playbook gpufleet.nvidia.demo

quick: style unit

test: setup bytecode lint unit contract integration scenarios

style: $(DEV)/.done
	ruff check .
	ruff format --check .

stage:
	tools/stage $(STAGE)

# Simulated hosts write no bytecode, so each of their processes would compile the simulator and the command anew.
bytecode: $(DEV)/.done $(CACHE)/oldest/.done $(CACHE)/node-3.8/.done $(CACHE)/node-3.15/.done
	for python in $(^D); do $$python/bin/python -m compileall -q roles/simulator/files || exit; done
	python -m compileall -q plugins/module_utils plugins/plugin_utils tests/support

unit: $(DEV)/.done $(CACHE)/node-3.8/.done
	pytest --quiet --numprocesses auto tests/unit tests/docs

contract: setup
	pytest --quiet --numprocesses auto --dist loadfile tests/contract

integration: setup
	pytest --quiet --numprocesses auto --dist loadfile --durations 10 tests/integration

bench: setup
	for benchmark in tests/benchmarks/$(or $(NAME),*).py; do \
	    PYTHONPATH=playbooks/collections:roles/simulator/files:tests python $$benchmark || failed=1; \
	done; test -z "$$failed"

clean:
	rm -rf $(CACHE)
