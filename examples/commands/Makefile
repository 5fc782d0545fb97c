# Spoken commands from a few examples, on other speakers. Each folder of CORPORA/commands is a
# language, with train, dev and test, and in those a folder for each command.
recipe := $(lastword $(MAKEFILE_LIST))
include $(dir $(recipe))../common.mk

ifndef COMMANDS
LANGUAGES ?= english arabic
.PHONY: all $(LANGUAGES)
all: $(LANGUAGES)
	@for name in $(LANGUAGES); do echo && echo $$name && cat $(WORK)/$$name/results.txt; done

$(LANGUAGES):
	@test -d $(CORPORA)/commands/$@/train || \
	  { echo "$(CORPORA)/commands/$@/train is missing; see docs/recipes.md" >&2; false; }
	@$(MAKE) --no-print-directory -f $(recipe) COMMANDS=$(CORPORA)/commands/$@ WORK=$(WORK)/$@ \
	  $(WORK)/$@/results.txt $(WORK)/$@/results.json

include $(dir $(recipe))rejection.mk
include $(dir $(recipe))stream.mk
else
# One language. SET=dev scores the development speakers.
SET ?= test
TRAIN = $(COMMANDS)/train
IMPORT_OPTIONS ?= --folders words
TRAIN_NOISES ?= $(wildcard $(CORPORA)/noise/train)
TRAIN_ROOMS ?= $(wildcard $(CORPORA)/rooms/train)
NOISES ?= white $(wildcard $(addprefix $(CORPORA)/noise/test/,babble rain helicopter chainsaw baby))
SNRS ?= clean,5
SYSTEMS ?= best
include $(rules)

# Each recording is its own speaker, so that no system can adapt across recordings.
$(call import,test,$(COMMANDS)/$(SET),--speaker-pattern '.+')
endif
