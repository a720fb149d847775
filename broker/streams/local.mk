libexeat_a_SOURCES += \
	broker/streams/copier.c broker/streams/copier.h \
	broker/streams/streams.c broker/streams/streams.h
