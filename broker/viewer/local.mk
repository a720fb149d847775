libexeat_a_SOURCES += \
	broker/viewer/filter.c broker/viewer/filter.h \
	broker/viewer/show.c broker/viewer/show.h \
	broker/viewer/summary.c broker/viewer/summary.h \
	broker/viewer/summary_page.c \
	broker/viewer/summary_text.c \
	broker/viewer/tally.c broker/viewer/tally.h \
	broker/viewer/tree.c broker/viewer/tree.h \
	broker/viewer/viewer.c broker/viewer/viewer.h
