libexeat_a_SOURCES += \
	tapnet/capture.c tapnet/capture.h \
	tapnet/links.c tapnet/links.h \
	tapnet/netlink.c tapnet/netlink.h \
	tapnet/routes.c tapnet/routes.h \
	tapnet/rules.c tapnet/rules.h \
	tapnet/tap.h
