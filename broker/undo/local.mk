libexeat_a_SOURCES += \
	broker/undo/held.h
