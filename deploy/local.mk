# What is installed beside the program.
EXTRA_DIST += \
	deploy/Dockerfile deploy/Dockerfile.dockerignore deploy/exeat.service deploy/sidecar.yaml \
	deploy/apparmor/exeat.in deploy/completions/exeat.bash deploy/man/page.awk

dist_doc_DATA = README.md
manualdir = $(docdir)/docs
manual_DATA = $(wildcard $(srcdir)/docs/*)
exampledir = $(docdir)/examples
example_DATA = $(wildcard $(srcdir)/examples/*)
deploymentdir = $(docdir)/deploy
deployment_DATA = deploy/exeat.service deploy/sidecar.yaml

# They are made from the reference, not from the program, which a cross build could not run.
man1_MANS = $(patsubst %,deploy/man/%.1, \
	$(shell sed -n 's/ /-/g; s/^[[:punct:]]\{2\}-exeat/exeat/p' $(srcdir)/docs/commands.md))

deploy/man/%.1: docs/commands.md deploy/man/page.awk Makefile
	$(AM_V_GEN)$(MKDIR_P) deploy/man && \
		$(AWK) -v page=$* -v version=$(VERSION) -v docdir='$(docdir)' \
			-f $(srcdir)/deploy/man/page.awk $(srcdir)/docs/commands.md >$@.new && \
		mv $@.new $@

bashcompletiondir = $(datadir)/bash-completion/completions
bashcompletion_DATA = deploy/completions/exeat
zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = deploy/completions/_exeat

deploy/completions/exeat: deploy/completions/exeat.bash
	$(AM_V_GEN)$(MKDIR_P) deploy/completions && cat $< >$@

# Not in /etc/apparmor.d: AppArmor 3 cannot read it, and to load it is the administrator's choice.
apparmordir = $(pkgdatadir)/apparmor
apparmor_DATA = deploy/apparmor/exeat
nodist_libexeat_a_SOURCES += deploy/apparmor/path.c

deploy/apparmor/exeat: deploy/apparmor/exeat.in Makefile
	$(AM_V_GEN)$(MKDIR_P) deploy/apparmor && sed 's|[@]bindir@|$(bindir)|' $< >$@

deploy/apparmor/path.c: Makefile
	$(AM_V_GEN)$(MKDIR_P) deploy/apparmor && printf '%s\n' '#include "launch/ns/diagnose.h"' \
		'const char apparmor_profile_path[] = "$(apparmordir)/exeat";' >$@

MOSTLYCLEANFILES += $(man1_MANS) $(bashcompletion_DATA) $(apparmor_DATA) deploy/apparmor/path.c
