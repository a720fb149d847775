libexeat_a_SOURCES += \
	broker/workspace/changes.c broker/workspace/changes.h \
	broker/workspace/commondir.c broker/workspace/commondir.h \
	broker/workspace/config_change.c broker/workspace/config_change.h \
	broker/workspace/config_save.c broker/workspace/config_save.h \
	broker/workspace/covers.c broker/workspace/covers.h \
	broker/workspace/inside.c broker/workspace/inside.h \
	broker/workspace/ephemeral.c broker/workspace/ephemeral.h \
	broker/workspace/executed.c broker/workspace/executed.h \
	broker/workspace/file_system.c broker/workspace/file_system.h \
	broker/workspace/findings.c broker/workspace/findings.h \
	broker/workspace/git_config.c broker/workspace/git_config.h \
	broker/workspace/git_files.c broker/workspace/git_files.h \
	broker/workspace/git_guard.c broker/workspace/git_guard.h \
	broker/workspace/git_links.c broker/workspace/git_links.h \
	broker/workspace/guard.c broker/workspace/guard.h \
	broker/workspace/kept.c broker/workspace/kept.h \
	broker/workspace/layer_walk.c broker/workspace/layer_walk.h \
	broker/workspace/leftovers.c broker/workspace/leftovers.h \
	broker/workspace/library_path.c broker/workspace/library_path.h \
	broker/workspace/repository.c broker/workspace/repository.h \
	broker/workspace/subordinate.c broker/workspace/subordinate.h \
	broker/workspace/sweeper.c broker/workspace/sweeper.h \
	broker/workspace/untrusted.c broker/workspace/untrusted.h \
	broker/workspace/names.c broker/workspace/names.h broker/workspace/setup.h \
	broker/workspace/version.c broker/workspace/version.h \
	broker/workspace/watch.c broker/workspace/watch.h \
	broker/workspace/workspace.c broker/workspace/workspace.h
