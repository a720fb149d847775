libexeat_a_SOURCES += \
	broker/git/belongings.c broker/git/belongings.h \
	broker/git/credentials.c broker/git/credentials.h \
	broker/git/history.c broker/git/history.h \
	broker/git/object.c broker/git/object.h \
	broker/git/object_reader.c broker/git/object_reader.h \
	broker/git/run.c broker/git/run.h \
	broker/git/settings.c broker/git/settings.h \
	broker/git/support.c broker/git/support.h \
	broker/git/tips.c broker/git/tips.h
nodist_libexeat_a_SOURCES += broker/git/filter/compiled.c
ALLOWLISTS += broker/git/filter/calls.c
