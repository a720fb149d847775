libexeat_a_SOURCES += \
	lib/policy/terms/deed.h \
	lib/policy/terms/git_names.c lib/policy/terms/git_names.h \
	lib/policy/terms/terms.c lib/policy/terms/terms.h \
	lib/policy/terms/terms_judge.c lib/policy/terms/terms_judge.h \
	lib/policy/terms/terms_keys.c lib/policy/terms/terms_keys.h
