# What systems with n-grams lose when a test set is joined into one recording.
# SET=dev holds a quarter of the training speakers out, and does not read the test set.
# JOINED names the systems; `best` is the one that `train` makes, in some minutes.
here := $(dir $(lastword $(MAKEFILE_LIST)))
WORK ?= work/joined-$(or $(SET),test)
include $(here)../common.mk

JOINED ?= trigram english best
AN4 = $(CORPORA)/an4
LEXICON = $(AN4)/etc/an4.dic
TRAIN_OPTIONS ?= --lda 40
TRAIN_NOISES ?= $(wildcard $(CORPORA)/noise/train)
TRAIN_ROOMS ?= $(wildcard $(CORPORA)/rooms/train)
is_dev := $(filter dev,$(SET))
BABBLE ?= $(CORPORA)/noise/$(if $(is_dev),train,test)/babble
IMPORTED = $(WORK)$(if $(is_dev),/an4)
include $(rules)
include $(here)corpus.mk
include $(if $(is_dev),$(here)held_out.mk)

$(eval $(call system,trigram,,--model $(WORK)/am.h5 --lm $(WORK)/lm.arpa))

$(WORK)/english/system.h5: $(WORK)/lm.arpa
	@mkdir -p $(@D)
	$(ASRKIT) bundle --system english --lm $< --lexicon $(LEXICON) -o $@

.DEFAULT_GOAL := joined
.PHONY: joined
joined: $(WORK)/test.h5 $(JOINED:%=$(WORK)/%/system.h5)
	$(with_helpers) $(PYTHON) -B $(here)joined.py $(BABBLE) $^
