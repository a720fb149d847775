libexeat_a_SOURCES += \
	broker/audit/announce.c broker/audit/announce.h \
	broker/audit/bookends.c broker/audit/bookends.h \
	broker/audit/fold.c broker/audit/fold.h \
	broker/audit/ledger.c broker/audit/ledger.h \
	broker/audit/log_file.c broker/audit/log_file.h \
	broker/audit/log_key.c broker/audit/log_key.h \
	broker/audit/retention.c broker/audit/retention.h \
	broker/audit/rotation.c broker/audit/rotation.h \
	broker/audit/speaker.c broker/audit/speaker.h \
	broker/audit/unsealed.c broker/audit/unsealed.h \
	broker/audit/verify.c broker/audit/verify.h \
	broker/caller_environment.c broker/caller_environment.h \
	broker/calls.c broker/calls.h \
	broker/calls_view.c broker/calls_view.h \
	broker/check.c \
	broker/commands.h \
	broker/doctor.c \
	broker/env_file.c broker/env_file.h \
	broker/explain.c \
	broker/gate_link.c broker/gate_link.h \
	broker/launch.c broker/launch.h \
	broker/log.c \
	broker/log_options.c broker/log_options.h \
	broker/options.c broker/options.h \
	broker/output.c broker/output.h \
	broker/presets.c \
	broker/publish.c broker/publish.h \
	broker/resolver.c broker/resolver.h \
	broker/run.c \
	broker/session.c broker/session.h \
	broker/standalone.c broker/standalone.h \
	broker/state.c broker/state.h \
	broker/supervise.c broker/supervise.h \
	broker/tap.c broker/tap.h

include broker/attach/local.mk
include broker/client/local.mk
include broker/control/local.mk
include broker/git/local.mk
include broker/jobs/local.mk
include broker/image/local.mk
include broker/import/local.mk
include broker/learn/local.mk
include broker/limits/local.mk
include broker/secrets/local.mk
include broker/serve/local.mk
include broker/ship/local.mk
include broker/streams/local.mk
include broker/terminal/local.mk
include broker/trust/local.mk
include broker/undo/local.mk
include broker/vm/local.mk
include broker/viewer/local.mk
include broker/workspace/local.mk

bin_PROGRAMS += exeat
exeat_SOURCES = broker/main.c
exeat_LDADD = libexeat.a $(DEPS_LIBS)
