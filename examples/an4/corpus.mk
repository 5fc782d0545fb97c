# Fetches CMU's AN4 if it is absent, and imports it as train.h5 and test.h5 in $(IMPORTED).
# Include it after the rules.
IMPORTED ?= $(WORK)
AN4_URL ?= https://github.com/cmusphinx/an4/archive/b567d132f43304e70a2b2eca6077f22255311812.tar.gz

ifeq ($(wildcard $(AN4)),)
# make starts again once it has made an included file, and then sees the corpus.
include $(WORK)/an4/fetched.mk
$(WORK)/an4/fetched.mk: $(LEXICON)
	mkdir -p $(@D) && touch $@
$(LEXICON):
	rm -rf $(AN4).partial && mkdir -p $(AN4).partial
	curl --fail --silent --show-error --location $(AN4_URL) | tar -xzf - --strip-components 1 -C $(AN4).partial
	mv $(AN4).partial $(AN4)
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
