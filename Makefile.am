AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_builddir) $(DEPS_CFLAGS) $(UNPACKERS_CFLAGS) \
	$(ARCHIVE_CFLAGS)
AM_CFLAGS = $(EXEAT_CFLAGS)
AM_LDFLAGS = $(EXEAT_LDFLAGS)
ARFLAGS = cr

# Everything but main() is in one archive, so that unit tests link the code that ships.
noinst_LIBRARIES = libexeat.a
libexeat_a_SOURCES =
nodist_libexeat_a_SOURCES =
MOSTLYCLEANFILES =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
TESTS =
# `./dev test` checks that the tarball has every file that git has.
EXTRA_DIST = \
	.ci .clang-format .clang-tidy .flake8 .gitignore LICENSE debian dev docs examples pytest.ini \
	tests/bench tests/e2e tests/manual tests/mypy.ini tests/nested tests/world \
	$(wildcard $(srcdir)/tests/*.py $(srcdir)/tests/install-*) tests/try-installs

include lib/allowlist/local.mk
include lib/base/local.mk
include lib/policy/local.mk
include lib/audit/local.mk
include tapnet/local.mk
include launch/local.mk
include notify/local.mk
include proxy/local.mk
include broker/local.mk
include policies/local.mk
include deploy/local.mk
include tests/local.mk

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +
