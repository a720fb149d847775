libexeat_a_SOURCES += \
	broker/control/live.c broker/control/live.h \
	broker/control/questions.c broker/control/questions.h
