# Fetches GRID's first talker if it is absent, and imports it as train.h5, dev.h5 and test.h5.
# Include it after the rules.
GRID_URL ?= https://zenodo.org/records/3625687/files
AN4 = $(CORPORA)/an4
include $(checkout)/examples/an4/fetch.mk

ifeq ($(wildcard $(GRID)),)
# make starts again once it has made an included file, and then sees the corpus.
include $(WORK)/grid/fetched.mk
$(WORK)/grid/fetched.mk: $(GRID)/s1
	mkdir -p $(@D) && touch $@
$(GRID)/s1:
	rm -rf $(GRID).partial && mkdir -p $(GRID).partial
	cd $(GRID).partial && for name in s1 alignments; do \
	  $(download) $(GRID_URL)/$$name.zip -o $$name.zip && python3 -m zipfile -e $$name.zip . && \
	  rm $$name.zip || exit; done
	mv $(GRID).partial $(GRID)
endif

# The words come from the publisher's alignments, whose times are not used. The sound is the
# videos' own, since the separate recordings are trimmed.
alignments = $(firstword $(wildcard $(GRID)/align $(GRID)/alignments/s1))
$(WORK)/train.h5 $(WORK)/dev.h5 $(WORK)/test.h5: $(WORK)/%.h5: $(call contents,grid,$(GRID)) \
    $(call settings,import-grid,$(IMPORT_OPTIONS))
	@mkdir -p $(WORK)/grid/$*
	@$(call listed,$*) | while read -r id; do \
	  file=$(abspath $(GRID))/s1/$$id.mp4; test -f $$file || file=$${file%.mp4}.mpg; \
	  echo $$id $$file; done > $(WORK)/grid/$*/wav.scp
	@awk '{ printf "%s", $$1; file = "$(alignments)/" $$1 ".align"; \
	  while ((getline < file) > 0) { sub(/\r/, ""); if ($$3 != "sil" && $$3 != "sp") printf " %s", $$3 } \
	  close(file); print "" }' $(WORK)/grid/$*/wav.scp > $(WORK)/grid/$*/text
	@awk '{ print $$1, "s1" }' $(WORK)/grid/$*/wav.scp > $(WORK)/grid/$*/utt2spk
	$(ASRKIT) import $(WORK)/grid/$* $(IMPORT_OPTIONS) -o $@

# The publisher has no split. Without lists, 7 clips in 10 train, 1 develops and 2 test.
share_train = NR % 10 > 2
share_dev = NR % 10 == 2
share_test = NR % 10 < 2
listed = $(if $(wildcard $(GRID)/$(1).list),awk '{ sub(/\r/, "") } NF' $(GRID)/$(1).list,\
  ls $(GRID)/s1 | sed -nE 's/\.(mpg|mp4)$$//p' | while read -r id; do echo $$(echo $$id | cksum) $$id; done | \
  sort -n | awk '$(share_$(1)) { print $$3 }')

# Folders of other talkers' clips, whose names spell their sentences as GRID's do.
OTHER_TALKERS ?= $(wildcard $(CORPORA)/grid-s26 $(CORPORA)/../samples/faces)
talkers = $(foreach folder,$(OTHER_TALKERS),talkers-$(notdir $(folder:%/=%)))
define talkers_rule
$(WORK)/$(1).h5: $(call contents,$(1),$(2)) $(here)spell.py
	$$(python) $(here)spell.py $(2) $(WORK)/grid/$(1)
	$$(ASRKIT) import $(WORK)/grid/$(1) $$(IMPORT_OPTIONS) -o $$@
endef
$(foreach folder,$(OTHER_TALKERS),$(eval $(call talkers_rule,talkers-$(notdir $(folder:%/=%)),$(folder))))

# Where no babble is supplied, eight of AN4's talkers are mixed at about equal levels: its
# training talkers for development, and its test talkers for the test.
$(WORK)/noise/train/babble: voices = $(AN4)/wav/an4_clstk
$(WORK)/noise/test/babble: voices = $(AN4)/wav/an4test_clstk
$(WORK)/noise/train/babble $(WORK)/noise/test/babble: $(AN4)/etc/an4.dic
	rm -rf $@
	$(ASRKIT) import $(voices) | $(ASRKIT) subset --match '*/cen5-*' --first 20 | \
	  $(foreach snr,0 3 4.8 6 7 7.8 8.5,$(ASRKIT) add-noise --noise $(voices) --snr $(snr) |) \
	  $(ASRKIT) export --format kaldi -o $@
