libexeat_a_SOURCES += \
	broker/limits/limits.c broker/limits/limits.h
