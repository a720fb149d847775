libexeat_a_SOURCES += \
	broker/secrets/source.h \
	broker/secrets/source_env.c \
	broker/secrets/source_file.c \
	broker/secrets/store.c broker/secrets/store.h
