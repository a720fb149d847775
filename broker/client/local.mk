libexeat_a_SOURCES += \
	broker/client/client.c broker/client/client.h \
	broker/client/exec.c \
	broker/client/orders.c \
	broker/client/plumbing.c broker/client/plumbing.h \
	broker/client/ps.c
