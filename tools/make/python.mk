# The Python environments. "oldest" and "dev" are the two ends of what the collection supports.
setup: $(DEV)/.done $(CACHE)/oldest/.done $(CACHE)/node-3.8/.done $(CACHE)/node-3.15/.done

$(UV):
	python3 -m venv $(CACHE)/uv
	$(CACHE)/uv/bin/pip install --quiet uv

PYTHON_run = python3
PYTHON_oldest = $$(tools/python-for 3.11 $(CACHE))
PYTHON_dev = $$(tools/python-for 3.13 $(CACHE))

$(CACHE)/run/.done $(CACHE)/oldest/.done $(DEV)/.done: $(CACHE)/%/.done: pyproject.toml | $(UV)
	test -d $(@D) || $(UV) venv --quiet --no-project --python "$(PYTHON_$*)" $(@D)
	$(UV) pip install --quiet --compile-bytecode --python $(@D) --group $*
	touch $@

# A node's Python has no packages at all, so no pynvml of its own.
$(CACHE)/node-%/.done: | $(UV)
	$(UV) venv --quiet --clear --no-project --python "$$(tools/python-for $* $(CACHE))" $(@D)
	touch $@
