libexeat_a_SOURCES += \
	lib/policy/secrets/secret_hosts.c lib/policy/secrets/secret_hosts.h \
	lib/policy/secrets/secrets.h \
	lib/policy/secrets/section_secrets.c
