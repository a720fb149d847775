libexeat_a_SOURCES += \
	lib/audit/formats/format.c lib/audit/formats/format.h
