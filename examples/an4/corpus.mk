# Fetches CMU's AN4 if it is absent, and imports it as train.h5 and test.h5 in $(IMPORTED).
# Include it after the rules.
IMPORTED ?= $(WORK)
include $(checkout)/examples/an4/fetch.mk

ifeq ($(wildcard $(AN4)),)
# make starts again once it has made an included file, and then sees the corpus.
include $(WORK)/an4/fetched.mk
$(WORK)/an4/fetched.mk: $(AN4)/etc/an4.dic
	mkdir -p $(@D) && touch $@
endif

# Sphinx's lists become a Kaldi data directory. The recordings may be WAV or FLAC.
$(IMPORTED)/train.h5 $(IMPORTED)/test.h5: $(IMPORTED)/%.h5: $(call contents,an4,$(AN4)) \
    $(call settings,import-an4,$(IMPORT_OPTIONS))
	@mkdir -p $(WORK)/an4/$*
	@tr -d '\r' < $(AN4)/etc/an4_$*.fileids | while read -r name; do \
	  file=$(abspath $(AN4))/wav/$$name.flac; test -f $$file || file=$${file%.flac}.wav; \
	  echo $${name##*/} $$file; done > $(WORK)/an4/$*/wav.scp
	@tr -d '\r' < $(AN4)/etc/an4_$*.fileids | awk -F/ '{print $$3, $$2}' > $(WORK)/an4/$*/utt2spk
	@sed -E 's,</?s>,,g; s/(.*)\((.*)\)/\2 \1/' $(AN4)/etc/an4_$*.transcription > $(WORK)/an4/$*/text
	$(ASRKIT) import $(WORK)/an4/$* $(IMPORT_OPTIONS) -o $@
