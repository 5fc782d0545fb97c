# What the example recipes share: where the checkout's own asrkit and corpora are.
checkout := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))..)
ASRKIT ?= $(firstword $(wildcard $(checkout)/.venv/bin/asrkit) asrkit)
# For scripts that import asrkit: the Python that is installed beside the command.
beside_asrkit := $(dir $(shell command -v $(firstword $(ASRKIT))))python
PYTHON ?= $(firstword $(wildcard $(beside_asrkit) $(checkout)/.venv/bin/python) python3)
CORPORA ?= $(checkout)/corpora
WORK ?= work
override CORPORA := $(patsubst ~/%,$(HOME)/%,$(CORPORA))
override WORK := $(patsubst ~/%,$(HOME)/%,$(WORK))
with_helpers = PYTHONPATH=$(checkout)/examples$${PYTHONPATH:+:$$PYTHONPATH}
python = $(with_helpers) python3 -B
download = curl --fail --silent --show-error --location

rules := $(shell $(ASRKIT) rules)
ifeq ($(rules),)
$(error cannot run `$(ASRKIT)`. Run `make install` in $(checkout), or set ASRKIT)
endif
