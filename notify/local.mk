libexeat_a_SOURCES += \
	notify/allowed_calls.c notify/allowed_calls.h \
	notify/filter.c notify/filter.h
