libexeat_a_SOURCES += \
	broker/import/command.c \
	broker/import/foreign.c broker/import/foreign.h \
	broker/import/formats.h \
	broker/import/host_list.c \
	broker/import/import.c broker/import/import.h \
	broker/import/iron_proxy.c \
	broker/import/iron_rules.c broker/import/iron_rules.h \
	broker/import/iron_secrets.c \
	broker/import/smokescreen.c \
	broker/import/srt.c \
	broker/import/srt_files.c
