# The Free Spoken Digit Dataset: trimmed words at 8 kHz, with no lexicon and no grammar.
here := $(dir $(lastword $(MAKEFILE_LIST)))
include $(here)../common.mk

FSDD = $(CORPORA)/fsdd
FSDD_URL ?= https://github.com/Jakobovski/free-spoken-digit-dataset/archive/26eb9aa.tar.gz
TRAIN_NOISES ?= $(wildcard $(CORPORA)/noise/train)
TRAIN_ROOMS ?= $(wildcard $(CORPORA)/rooms/train)
TRAIN_MASK_OPTIONS ?= --steps 500
# One word is too little to adapt to.
BEST_TRAIN_OPTIONS ?= --lda 40 --network
SYSTEMS ?= baseline paper offline best
# The last two are voice interfaces: they give no words for what does not sound like a digit.
REJECT ?= 3
DEV_SNRS ?= clean
include $(rules)

ifeq ($(wildcard $(FSDD)),)
# make starts again once it has made an included file, and then sees the corpus.
include $(WORK)/fsdd/fetched.mk
$(WORK)/fsdd/fetched.mk:
	rm -rf $(FSDD).partial && mkdir -p $(FSDD).partial $(@D)
	$(download) $(FSDD_URL) | tar -xzf - --strip-components 1 -C $(FSDD).partial
	mv $(FSDD).partial $(FSDD) && touch $@
endif

# Recordings are named DIGIT_SPEAKER_INDEX. The publisher tests on indices 0 to 4.
indices_test = $$3 < 5
indices_dev = $$3 >= 5 && $$3 < 12
indices_train = $$3 >= 12
$(WORK)/train.h5 $(WORK)/dev.h5 $(WORK)/test.h5: $(WORK)/%.h5: \
    $(call contents,fsdd,$(FSDD)/recordings) $(call settings,import-fsdd,$(IMPORT_OPTIONS))
	@mkdir -p $(WORK)/fsdd
	@ls $(FSDD)/recordings | awk -F '[_.]' 'BEGIN { print "path,text,speaker"; \
	  split("zero one two three four five six seven eight nine", words, " ") } \
	  NF == 4 && $(indices_$*) { print $$0 "," words[$$1 + 1] "," $$2 }' > $(WORK)/fsdd/$*.csv
	$(ASRKIT) import $(WORK)/fsdd/$*.csv --recordings $(FSDD)/recordings $(IMPORT_OPTIONS) -o $@
