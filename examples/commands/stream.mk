# `make stream`: the English commands in one long recording, among chatter and changing noise.
# `make built-in-stream`: the same recording, heard by `english`.
# `make clean-stream`: the commands with no chatter or noise, beside the same clips one at a time.
# `make quiet`: the lines that an hour of noise and of silence gives.
STREAM_MINUTES ?= 15
QUIET_MINUTES ?= 60
stream_set := $(or $(SET),test)
stream := $(WORK)/stream/$(stream_set)-$(STREAM_MINUTES)
clean_stream := $(WORK)/stream/clean-$(stream_set)-$(STREAM_MINUTES)
quiet := $(WORK)/stream/quiet-$(stream_set)-$(QUIET_MINUTES)
stream_system := $(WORK)/english/best/system.h5
# The development stream has no chatter or noise of the test stream's.
is_dev := $(filter dev,$(stream_set))
CHATTER ?= $(CORPORA)/librispeech/$(if $(is_dev),train-clean-5,dev-other)
STREAM_NOISE ?= $(CORPORA)/noise/$(if $(is_dev),train,test)

.PHONY: stream
all: $(if $(and $(filter english,$(LANGUAGES)),$(wildcard $(CHATTER)),$(wildcard $(STREAM_NOISE))),stream)
stream: $(stream).listen.jsonl $(stream).transcribe.json
	$(ASRKIT) score $^ --ref $(stream).txt --name listen --name transcribe -o $(stream).results.txt
	@echo && echo stream && cat $(stream).results.txt

.PHONY: built-in-stream
built-in-stream: $(stream).wav
	ls $(CORPORA)/commands/english/train > $(stream).words
	$(ASRKIT) listen --system english --grammar $(stream).words < $< > $(stream).english.jsonl
	$(ASRKIT) score $(stream).english.jsonl --ref $(stream).txt --name english

.PHONY: clean-stream
clean-stream: $(clean_stream).listen.jsonl $(clean_stream).transcribe.json
	$(ASRKIT) score $^ --ref $(clean_stream).txt --name listen --name transcribe
	$(ASRKIT) import $(clean_stream).csv | $(ASRKIT) decode --system $(stream_system) | $(ASRKIT) score

.PHONY: quiet
quiet: $(quiet).listen.jsonl
	@cat $< && echo "lines in $(QUIET_MINUTES) minutes of noise and silence:" $$(wc -l < $<)

# The language's own makefile knows whether it is up to date. With `all`, two must not run at once.
.PHONY: stream-system
$(stream_system): stream-system ;
stream-system: | $(if $(filter stream clean-stream quiet,$(MAKECMDGOALS)),,english)
	@$(MAKE) --no-print-directory -f $(recipe) COMMANDS=$(CORPORA)/commands/english \
	  WORK=$(WORK)/english $(stream_system)

$(stream).wav: $(checkout)/examples/commands/stream.py
	@mkdir -p $(@D)
	$(PYTHON) -B $< $(stream) $(CORPORA)/commands/english/$(stream_set) --chatter $(CHATTER) \
	  --noise $(STREAM_NOISE) --minutes $(STREAM_MINUTES)

$(clean_stream).wav: $(checkout)/examples/commands/stream.py
	@mkdir -p $(@D)
	$(PYTHON) -B $< $(clean_stream) $(CORPORA)/commands/english/$(stream_set) --minutes $(STREAM_MINUTES)

$(quiet).wav: $(checkout)/examples/commands/stream.py
	@mkdir -p $(@D)
	$(PYTHON) -B $< $(quiet) --noise $(STREAM_NOISE) --minutes $(QUIET_MINUTES)

$(addsuffix .listen.jsonl,$(stream) $(clean_stream) $(quiet)): %.listen.jsonl: %.wav $(stream_system)
	$(ASRKIT) listen --system $(stream_system) < $< > $@.part
	@mv $@.part $@

$(stream).transcribe.json $(clean_stream).transcribe.json: %.transcribe.json: %.wav $(stream_system)
	$(ASRKIT) transcribe --json --system $(stream_system) $< -o $@
