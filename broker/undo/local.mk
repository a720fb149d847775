libexeat_a_SOURCES += \
	broker/undo/as_owner.c broker/undo/as_owner.h \
	broker/undo/bystanders.c broker/undo/bystanders.h \
	broker/undo/changeset.c broker/undo/changeset.h \
	broker/undo/checkpoint.c broker/undo/checkpoint.h \
	broker/undo/commands.c \
	broker/undo/git_state.c broker/undo/git_state.h \
	broker/undo/held.c broker/undo/held.h \
	broker/undo/hunks.c broker/undo/hunks.h \
	broker/undo/ignored.c broker/undo/ignored.h \
	broker/undo/keeping.c broker/undo/keeping.h \
	broker/undo/outcome.c broker/undo/outcome.h \
	broker/undo/packs.c broker/undo/packs.h \
	broker/undo/patch.c broker/undo/patch.h \
	broker/undo/plan.c broker/undo/plan.h \
	broker/undo/preload.c broker/undo/preload.h \
	broker/undo/progress.c broker/undo/progress.h \
	broker/undo/prune.c broker/undo/prune.h \
	broker/undo/renames.c broker/undo/renames.h \
	broker/undo/request.c broker/undo/request.h \
	broker/undo/restore.c broker/undo/restore.h \
	broker/undo/review.c broker/undo/review.h \
	broker/undo/run_store.c broker/undo/run_store.h \
	broker/undo/scan.c broker/undo/scan.h \
	broker/undo/suspects.c \
	broker/undo/transfer.c broker/undo/transfer.h \
	broker/undo/witness.c broker/undo/witness.h
