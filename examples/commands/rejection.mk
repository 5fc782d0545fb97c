# `make rejection`: commands recognised, and other sounds accepted, with default settings.
PYTHON ?= $(firstword $(wildcard $(checkout)/.venv/bin/python) python3)
REJECTING ?= english arabic ready

.PHONY: rejection
rejection:
	$(with_helpers) $(PYTHON) -B $(checkout)/examples/commands/rejection.py $(CORPORA) \
	  $(WORK)/rejection $(or $(SET),test) $(REJECTING)
