# GRID, one talker: lips fused with noisy audio, and the fusion paper's three tables.
here := $(dir $(lastword $(MAKEFILE_LIST)))
include $(here)../common.mk

GRID = $(CORPORA)/grid
GRAMMAR = $(here)grid.gram
babble = $(firstword $(wildcard $(CORPORA)/noise/$(1)/babble) $(WORK)/noise/$(1)/babble)
NOISES ?= white $(call babble,test)
DEV_NOISES ?= white $(call babble,train)
SNRS ?= clean,15,10,5,0,-5,-10,-15
TRAIN_NOISES ?= white $(wildcard $(CORPORA)/noise/train) $(call babble,train)
WITH_LIPS = yes
SYSTEMS ?= audio video fixed adaptive
SPECTRUM_OPTIONS ?= --window hann
# All chosen on the development set. The floor makes clean-trained audio last longer in noise.
FEATURE_OPTIONS ?= --band-floor 0.1
LIP_COPIES ?= 3
VIDEO_TRAIN_OPTIONS ?= --lda 40 --deltas 1 --gaussians 8 --network
# `best` must cope with far lower SNRs than usual, and with one talker's voice alone.
TRAIN_MASK_OPTIONS ?= --snr -12:20 --steps 900
AUGMENT_OPTIONS ?= --snr -8:20 --speed 0 --copies 12
BEST_FEATURE_OPTIONS ?= --cepstra 20 --band-floor 0.02
BEST_TRAIN_OPTIONS ?= --alignment $(WORK)/train.aligned.h5 --lda 50 --gaussians 8 --network
SCORE_OPTIONS ?= --accuracy
FUSE_OPTIONS ?= --timing
include $(rules)
include $(here)corpus.mk

all: $(WORK)/tables.txt

rivals = imm csmaf nn grid
$(foreach method,$(rivals),$(eval $(call adaptive,$(method),--method $(method))))

# Noise that jumps by 20 dB every second, where tracking it might pay.
$(eval $(call noisy,$(WORK)/data/test-changing.h5,$(WORK)/test.h5,$(NOISES),--snr 0 --swing 20))

compared = audio video fixed adaptive $(rivals)
$(WORK)/steady.json: $(compared:%=$(WORK)/%/test-conditions.hyp.h5)
	$(call score,--json)

$(WORK)/changing.json: $(compared:%=$(WORK)/%/test-changing.hyp.h5)
	$(call score,--json)

timed = $(filter-out audio video,$(compared))
$(WORK)/%.info.json: $(WORK)/%/test-conditions.hyp.h5
	$(ASRKIT) info $< --json > $@

$(WORK)/tables.txt: $(WORK)/steady.json $(WORK)/changing.json $(timed:%=$(WORK)/%.info.json) $(here)tables.py
	$(python) $(here)tables.py $(WORK) > $@

# `make stress`: a noise that fools the blind SNR, and that no policy was trained on.
STRESS_NOISE ?= $(CORPORA)/noise/test/baby
$(eval $(call noisy,$(WORK)/data/test-stress.h5,$(WORK)/test.h5,$(STRESS_NOISE),--snr -10))
$(WORK)/stress.json $(WORK)/stress.txt: $(SYSTEMS:%=$(WORK)/%/test-stress.hyp.h5)
	$(call score,$(if $(filter %.json,$@),--json,--accuracy))

.PHONY: stress
stress: $(WORK)/stress.txt $(WORK)/stress.json
	@cat $<

# `make best`: noise-trained audio, alone and fused, beside the paper's method.
$(WORK)/best.json $(WORK)/best.txt: \
    $(foreach system,adaptive best-audio best,$(WORK)/$(system)/test-conditions.hyp.h5)
	$(call score,$(if $(filter %.json,$@),--json,--accuracy))

.PHONY: best
best: $(WORK)/best.txt $(WORK)/best.json
	@cat $<
