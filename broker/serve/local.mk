libexeat_a_SOURCES += \
	broker/serve/client.c broker/serve/client.h \
	broker/serve/command.c \
	broker/serve/desk.c broker/serve/desk.h \
	broker/serve/handout.c broker/serve/handout.h \
	broker/serve/intake.c broker/serve/intake.h \
	broker/serve/keep.c broker/serve/keep.h \
	broker/serve/metrics.c broker/serve/metrics.h \
	broker/serve/readiness.c broker/serve/readiness.h \
	broker/serve/roster.c broker/serve/roster.h \
	broker/serve/server.c broker/serve/server.h \
	broker/serve/settings.h \
	broker/serve/sockets.c broker/serve/sockets.h
