libexeat_a_SOURCES += \
	broker/workspace/workspace.c broker/workspace/workspace.h
