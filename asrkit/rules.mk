# Rules for asrkit recipes; docs/recipes.md describes them. They need GNU make 3.81 and bash.
# Set the variables first, then:  include $(shell asrkit rules)

ASRKIT ?= asrkit
WORK ?= work
NOISES ?= white
SNRS ?= clean,20,15,10,5,0
SYSTEMS ?= baseline paper

# make 3.81 has no .SHELLFLAGS.
SHELL := /usr/bin/env bash -o pipefail
MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.SUFFIXES:
.DEFAULT_GOAL := all
.PHONY: all

# A stamp is an empty file with a checksum in its name: when the checksum changes, the stamp is
# missing, and what depends on it is made again. The empty rule keeps make from thinking it
# an intermediate file.
stamp = $(eval $(WORK)/stamps/$(1).$(2):)$(WORK)/stamps/$(1).$(2)
checksum = $(firstword $(shell { $(1); } 2>/dev/null | cksum))

$(WORK)/stamps/%:
	@mkdir -p $(@D) && rm -f $(basename $@).* && touch $@

# $(call settings,NAME,TEXT): a prerequisite that changes with TEXT.
quoted = '$(subst ','\'',$(strip $(subst $(WORK)/,,$(1))))'
settings = $(call stamp,$(1),$(call checksum,echo $(call quoted,$(2))))

# $(call contents,NAME,PATHS): one that changes when a file under PATHS, or one that a wav.scp
# there names, is added, removed or modified.
describe := $(if $(shell stat -c %s . 2>/dev/null),stat -Lc '%n %s %y',stat -Lf '%N %z %Fm')
named_in = sed -e 's/^[^[:space:]]*[[:space:]]*//' -e 's/[[:space:]]*$$//' $(1)/wav.scp
listing = (cd $(1) && find -L . -type f -exec $(describe) {} + | sort) || $(describe) $(1); \
  for from in . $(1); do $(call named_in,$(1)) | tr '\n' '\0' | (cd $$from && xargs -0 $(describe)); done;
contents = $(call stamp,$(1),$(call checksum,$(foreach path,$(2),$(call listing,$(path))) :))

# A recipe that sets no TRAIN or TEST gives its own rule for the archive.
define import_rule
$(WORK)/$(1).h5: $(call contents,$(1),$(2)) $(call settings,import-$(1),$(IMPORT_OPTIONS))
	$$(ASRKIT) import $(2) $$(IMPORT_OPTIONS) -o $$@
endef
$(if $(TRAIN),$(eval $(call import_rule,train,$(TRAIN))))
$(if $(TEST),$(eval $(call import_rule,test,$(TEST))))

mixing = $(addprefix --noise ,$(NOISES)) --snr $(SNRS) $(ADD_NOISE_OPTIONS)
$(WORK)/data/test-conditions.h5: $(WORK)/test.h5 $(call settings,mixing,$(mixing)) \
    $(call contents,noises,$(filter-out white pink,$(NOISES)))
	$(ASRKIT) add-noise $< $(mixing) -o $@

spectrum_stamp := $(call settings,spectrum,$(SPECTRUM_OPTIONS))
feature_stamp := $(call settings,features,$(FEATURE_OPTIONS))

.PRECIOUS: $(WORK)/logmel/%.h5
$(WORK)/logmel/%.h5: $(WORK)/data/%.h5 $(spectrum_stamp)
	$(ASRKIT) featurize $< --kind logmel $(SPECTRUM_OPTIONS) -o $@

$(WORK)/train.logmel.h5: $(WORK)/train.h5 $(spectrum_stamp)
	$(ASRKIT) featurize $< --kind logmel $(SPECTRUM_OPTIONS) -o $@

$(WORK)/train.features.h5: $(WORK)/train.logmel.h5 $(feature_stamp)
	$(ASRKIT) featurize $< $(FEATURE_OPTIONS) -o $@

$(WORK)/prior.h5: $(WORK)/train.logmel.h5
	$(ASRKIT) train-prior $< -o $@

# $(eval $(call model,NAME,OPTIONS)) trains $(WORK)/NAME.h5.
define model
$(WORK)/$(1).h5: $(WORK)/train.features.h5 $(LEXICON) \
    $(call settings,model-$(1),$(notdir $(LEXICON)) $(2)) \
    $(call contents,lexicon,$(filter-out $(WORK)/%,$(LEXICON)))
	$$(ASRKIT) train-hmm $$< $(addprefix --lexicon ,$(LEXICON)) $(2) -o $$@
endef

# $(eval $(call system,NAME,STAGES,DECODE OPTIONS)) decodes any $(WORK)/data/SET.h5 into
# $(WORK)/NAME/SET.hyp.h5. STAGES, joined by |, enhance the log-mel and may be empty. Every
# word of STAGES and DECODE OPTIONS that lies under $(WORK), or is a file, is a prerequisite.
chain = $(if $(strip $(1)),$(1) |) featurize $(FEATURE_OPTIONS) | decode $(2)
define system
$(WORK)/$(1)/%.hyp.h5: $(WORK)/logmel/%.h5 $(filter $(WORK)/%,$(2) $(3)) \
    $(shell for word in $(filter-out | -%,$(2) $(3)); do test -f $$word && echo $$word; done) \
    $(call settings,system-$(1),$(call chain,$(2),$(3)))
	< $$< $$(ASRKIT) $(subst |,| $$(ASRKIT),$(call chain,$(2),$(3))) -o $$@
.PRECIOUS: $(WORK)/$(1)/%.hyp.h5
endef

decoding = --model $(WORK)/am.h5 $(addprefix --grammar ,$(GRAMMAR)) $(DECODE_OPTIONS)
paper_stages = estimate-noise $(ESTIMATE_NOISE_OPTIONS) | mask $(MASK_OPTIONS) | \
  reconstruct --prior $(WORK)/prior.h5 $(RECONSTRUCT_OPTIONS)

$(eval $(call model,am,$(TRAIN_OPTIONS)))
$(eval $(call system,baseline,,$(decoding)))
$(eval $(call system,paper,$(paper_stages),$(decoding)))

# $(call score,OPTIONS): a command that scores the target's hypotheses, each named for its system.
hypotheses = $(filter %.hyp.h5,$^)
score = $(ASRKIT) score $(hypotheses) $(1) -o $@ \
  $(foreach path,$(hypotheses),--name $(notdir $(patsubst %/,%,$(dir $(path)))))

$(WORK)/results.txt $(WORK)/results.json: $(SYSTEMS:%=$(WORK)/%/test-conditions.hyp.h5) \
    $(call settings,systems,$(SYSTEMS))
	$(call score,$(if $(filter %.json,$@),--json))

all: $(WORK)/results.txt $(WORK)/results.json
	@for table in $(filter %.txt,$^); do echo && cat $$table; done
