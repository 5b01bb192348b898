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
.PHONY: demo quick test setup lint style stage unit integration bench clean

include tools/make/*.mk

demo: $(CACHE)/run/.done
	$(CACHE)/run/bin/ansible-playbook gpufleet.nvidia.demo

quick: style unit

test: setup lint unit integration scenarios

style: $(DEV)/.done
	ruff check .
	ruff format --check .

stage:
	tools/stage $(STAGE)

unit: $(DEV)/.done $(CACHE)/node-3.8/.done
	pytest --quiet --numprocesses auto tests/unit

integration: setup
	pytest --quiet --numprocesses auto --dist loadfile --durations 10 tests/integration

bench: setup
	for benchmark in tests/benchmarks/$(or $(NAME),*).py; do \
	    PYTHONPATH=playbooks/collections:roles/simulator/files:tests python $$benchmark || failed=1; \
	done; test -z "$$failed"

clean:
	rm -rf $(CACHE)
