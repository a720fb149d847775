libexeat_a_SOURCES += notify/allowlist/allowlist.h
nodist_libexeat_a_SOURCES += notify/allowlist/compiled.c
MOSTLYCLEANFILES += notify/allowlist/compiled.c

noinst_PROGRAMS += notify/allowlist/generate
notify_allowlist_generate_LDADD = $(DEPS_LIBS)

notify/allowlist/compiled.c: notify/allowlist/generate$(EXEEXT)
	$(AM_V_GEN)notify/allowlist/generate$(EXEEXT) >$@.new && mv $@.new $@
