libexeat_a_SOURCES += \
	broker/attach/attachment.c broker/attach/attachment.h \
	broker/attach/command.c \
	broker/attach/envoy.c broker/attach/envoy.h \
	broker/attach/target.c broker/attach/target.h
