libexeat_a_SOURCES += \
	broker/trust/trust.c broker/trust/trust.h
