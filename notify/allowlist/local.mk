libexeat_a_SOURCES += notify/allowlist/allowlist.h
nodist_libexeat_a_SOURCES += notify/allowlist/compiled.c
ALLOWLISTS += notify/allowlist/calls.c
