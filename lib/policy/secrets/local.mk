libexeat_a_SOURCES += \
	lib/policy/secrets/from.c lib/policy/secrets/from.h \
	lib/policy/secrets/from_keys.h \
	lib/policy/secrets/placement.c lib/policy/secrets/placement.h \
	lib/policy/secrets/secret_hosts.c lib/policy/secrets/secret_hosts.h \
	lib/policy/secrets/secrets.h \
	lib/policy/secrets/section_secrets.c \
	lib/policy/secrets/section_ssh_agent.c lib/policy/secrets/section_ssh_agent.h \
	lib/policy/secrets/settings.c lib/policy/secrets/settings.h \
	lib/policy/secrets/stand_in.c lib/policy/secrets/stand_in.h \
	lib/policy/secrets/url.c lib/policy/secrets/url.h
