libexeat_a_SOURCES += \
	broker/image/cache.c broker/image/cache.h \
	broker/image/image.c broker/image/image.h \
	broker/image/layer.c broker/image/layer.h \
	broker/image/manifest.c broker/image/manifest.h \
	broker/image/root.c broker/image/root.h \
	broker/image/root_options.c broker/image/root_options.h \
	broker/image/tar.c broker/image/tar.h \
	broker/image/unpack.c broker/image/unpack.h
