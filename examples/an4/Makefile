# AN4: words in white noise, and the reconstruction paper's Table 1 as phone accuracy.
here := $(dir $(lastword $(MAKEFILE_LIST)))
include $(here)../common.mk

AN4 = $(CORPORA)/an4
LEXICON = $(AN4)/etc/an4.dic
TRAIN_OPTIONS ?= --lda 40
TRAIN_NOISES ?= $(wildcard $(CORPORA)/noise/train)
TRAIN_ROOMS ?= $(wildcard $(CORPORA)/rooms/train)
include $(rules)
include $(here)corpus.mk

all: $(WORK)/table1.txt

# The paper's recogniser, its noise estimate and its task.
$(eval $(call model,monophones,--units monophone))
phones = --model $(WORK)/monophones.h5 --phones $(PHONE_OPTIONS)
paper_mask = estimate-noise --method paper | mask
restore = reconstruct --prior $(WORK)/prior.h5
$(eval $(call system,phones-noisy,,$(phones)))
$(eval $(call system,phones-clip,$(paper_mask) | $(restore) --method clip --span 2,$(phones)))
$(eval $(call system,phones-joint,$(paper_mask) | $(restore),$(phones)))
$(eval $(call system,phones-oracle,mask --method oracle --clean $(WORK)/test.h5 | $(restore),$(phones)))

$(WORK)/data/test-white.h5: $(WORK)/test.h5
	$(ASRKIT) add-noise $< --noise white --snr clean,20,15,10,5,0 -o $@

# AN4 has no phone labels. The references are the dictionary's pronunciations, with each variant
# chosen by aligning the clean recording. Only `score` reads them.
$(WORK)/test.phones: $(WORK)/test.h5 $(WORK)/monophones.h5
	$(ASRKIT) run '$(call front_end) | align --model $(WORK)/monophones.h5 | \
	  export --level phone' < $< -o $@

$(WORK)/table1.json: $(WORK)/test.phones \
    $(foreach system,noisy clip joint oracle,$(WORK)/phones-$(system)/test-white.hyp.h5)
	$(call score,--ref $< --json)

$(WORK)/table1.txt: $(WORK)/table1.json $(here)table1.py
	$(python) $(here)table1.py $< > $@

# `make best`: what each step adds, in white noise and in the recorded ones, if they are there.
recorded_kinds = babble rain helicopter chainsaw baby
BEST_NOISES ?= white $(wildcard $(recorded_kinds:%=$(CORPORA)/noise/test/%))
$(eval $(call noisy,$(WORK)/data/test-noises.h5,$(WORK)/test.h5,$(BEST_NOISES),$(test_mixing)))

$(eval $(call mask_network,invented-mask,))
$(eval $(call system,trigram,,--model $(WORK)/am.h5 --lm $(WORK)/lm.arpa))
$(eval $(call system,invented,mask --model $(WORK)/invented-mask.h5 | reconstruct,$(adapted_decoding)))
$(eval $(call system,offline-word-loop,$(learned_stages),--model $(WORK)/best-am.h5))
$(eval $(call system,offline-unadapted,$(learned_stages),$(best_decoding) --adapt 0))
STEPS ?= baseline paper trigram adapted vts invented learned offline offline-word-loop \
  offline-unadapted best
$(WORK)/best.json: $(STEPS:%=$(WORK)/%/test-noises.hyp.h5) $(call settings,steps,$(STEPS))
	$(call score,--json)

# The best systems in rooms that they have not heard, with and without noise, and by telephone.
BEST_ROOMS ?= $(or $(wildcard $(CORPORA)/rooms/test),simulated)
in_rooms = $(BEST_ROOMS:%=--room %)
$(eval $(call noisy,$(WORK)/data/test-rooms.h5,$(WORK)/test.h5,,$(in_rooms)))
$(eval $(call noisy,$(WORK)/data/test-noisy-rooms.h5,$(WORK)/test.h5,$(BEST_NOISES),$(in_rooms) --snr 10))
$(eval $(call noisy,$(WORK)/data/test-gsm.h5,$(WORK)/test.h5,,--channel-effect gsm))
places = $(WORK)/rooms.json $(WORK)/noisy-rooms.json $(WORK)/gsm.json
placed = $(or $(filter offline best,$(STEPS)),$(lastword $(STEPS)))
$(places): $(WORK)/%.json: $(foreach name,$(placed),$(WORK)/$(name)/test-%.hyp.h5) \
    $(call settings,placed,$(placed))
	$(call score,--json)

$(WORK)/best.txt: $(WORK)/best.json $(places) $(here)steps.py
	$(python) $(here)steps.py $(filter %.json,$^) > $@

# The picture in docs/results.md.
$(WORK)/accuracy.png: $(foreach name,baseline paper offline best,$(WORK)/$(name)/test-noises.hyp.h5)
	$(ASRKIT) plot $^ $(addprefix --name ,$(notdir $(^D))) -o $@

# `make ablation`: what adds anything to the encoder's system, on held-out training speakers.
$(WORK)/ablation.txt: $(WORK)/train.h5 $(here)ablation.py
	$(PYTHON) $(here)ablation.py $< $(LEXICON) $(TRAIN_NOISES) > $@

.PHONY: ablation
ablation: $(WORK)/ablation.txt
	@cat $<

.PHONY: best
best: $(WORK)/best.txt
	@cat $<
