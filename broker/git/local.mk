libexeat_a_SOURCES += \
	broker/git/history.h \
	broker/git/support.c broker/git/support.h
