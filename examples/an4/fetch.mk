# How to download CMU's AN4 into $(AN4).
AN4_URL ?= https://github.com/cmusphinx/an4/archive/b567d132f43304e70a2b2eca6077f22255311812.tar.gz

ifeq ($(wildcard $(AN4)),)
$(AN4)/etc/an4.dic:
	rm -rf $(AN4).partial && mkdir -p $(AN4).partial
	$(download) $(AN4_URL) | tar -xzf - --strip-components 1 -C $(AN4).partial
	mv $(AN4).partial $(AN4)
endif
