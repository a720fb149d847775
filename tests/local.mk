if HAVE_CMOCKA
UNIT_LIBS = libexeat.a $(DEPS_LIBS) $(CMOCKA_LIBS)
include tests/unit/core/local.mk
include tests/unit/policy/local.mk
include tests/unit/workspace/local.mk
include tests/unit/guest/local.mk
include tests/unit/limits/local.mk
include tests/unit/secrets/local.mk
include tests/unit/clients/local.mk
if HAVE_KVM
include tests/unit/kvm/local.mk
include tests/unit/fs/local.mk
endif
include tests/unit/tap/local.mk
endif

include tests/fuzz/local.mk

if HAVE_KVM
noinst_PROGRAMS += tests/fuse_relay
tests_fuse_relay_SOURCES = tests/world/programs/fuse_relay.c
tests_fuse_relay_LDADD = libexeat.a $(DEPS_LIBS)
endif

noinst_PROGRAMS += tests/decider
tests_decider_SOURCES = tests/bench/decider.c
tests_decider_LDADD = libexeat.a $(DEPS_LIBS)

# Not whole directories, which would bring along what was built in them.
EXTRA_DIST += \
	tests/mypy.ini tests/nested/init.sh tests/nested/suite tests/try-installs \
	$(wildcard $(addprefix $(srcdir)/tests/,*.py */*.py */*/*.py install-*)) \
	$(wildcard $(addprefix $(srcdir)/tests/world/programs/,*.c *.js))
