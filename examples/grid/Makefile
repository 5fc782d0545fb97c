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
BEST_FUSION_OPTIONS ?= --caution 0 --synchronous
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

# `make stress`: where fusion could do harm. First a noise that fools the blind SNR, and that no
# policy was trained on; then spoiled video; then, if there are any, talkers that no model has
# seen, with their video as it is and spoiled.
STRESS_NOISE ?= $(CORPORA)/noise/test/baby
STRESS_SPOILINGS ?= sway tilt zoom mirror still-bystander talking-bystander side-light
STRESS_SYSTEMS ?= video audio adaptive best-audio best
$(eval $(call noisy,$(WORK)/data/test-stress.h5,$(WORK)/test.h5,$(STRESS_NOISE),--snr -10))
spoiled = --snr clean,10 | spoil-video $(STRESS_SPOILINGS:%=--spoiling %)
$(eval $(call noisy,$(WORK)/data/test-spoiled.h5,$(WORK)/test.h5,$(call babble,test),$(spoiled)))
$(foreach set,$(talkers),$(eval $(call \
  noisy,$(WORK)/data/test-$(set).h5,$(WORK)/$(set).h5,$(NOISES),$(spoiled) --spoiling clean)))

stressed = $(patsubst %,$(WORK)/%.json,stress spoiled $(talkers))
$(stressed): $(WORK)/%.json: $(foreach system,$(STRESS_SYSTEMS),$(WORK)/$(system)/test-%.hyp.h5)
	$(call score,--json)

$(WORK)/stress.txt: $(stressed) $(here)stress.py
	$(python) $(here)stress.py $(stressed) > $@

.PHONY: stress
stress: $(WORK)/stress.txt
	@cat $<

include $(here)new_talker.mk

# `make best`: an encoder's audio, alone and fused, beside the paper's method.
$(WORK)/best.json $(WORK)/best.txt: \
    $(foreach system,adaptive best-audio best,$(WORK)/$(system)/test-conditions.hyp.h5)
	$(call score,$(if $(filter %.json,$@),--json,--accuracy))

.PHONY: best
best: $(WORK)/best.txt $(WORK)/best.json
	@cat $<
