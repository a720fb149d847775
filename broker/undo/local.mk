libexeat_a_SOURCES += \
	broker/undo/changeset.c broker/undo/changeset.h \
	broker/undo/held.c broker/undo/held.h \
	broker/undo/run_store.c broker/undo/run_store.h \
	broker/undo/suspects.c
