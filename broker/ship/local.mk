libexeat_a_SOURCES += \
	broker/ship/backlog.c broker/ship/backlog.h \
	broker/ship/command.c \
	broker/ship/courier.c broker/ship/courier.h \
	broker/ship/feed.c broker/ship/feed.h \
	broker/ship/otlp.c \
	broker/ship/outbox.c broker/ship/outbox.h \
	broker/ship/post.c broker/ship/post.h \
	broker/ship/segment.c broker/ship/segment.h \
	broker/ship/shipping.c broker/ship/shipping.h \
	broker/ship/splunk.c \
	broker/ship/spool.c broker/ship/spool.h \
	broker/ship/syslog.c \
	broker/ship/token.c broker/ship/token.h \
	broker/ship/transport.h
