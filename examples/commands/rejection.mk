# `make rejection`: commands recognised, and other sounds accepted, with default settings.
REJECTING ?= english arabic built-in english-from english-mfcc

.PHONY: rejection
rejection:
	$(with_helpers) $(PYTHON) -B $(checkout)/examples/commands/rejection.py $(CORPORA) \
	  $(WORK)/rejection $(or $(SET),test) $(REJECTING)
