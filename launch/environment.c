#include "launch/environment.h"

#include "lib/base/alloc.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static const char *const harmless[] = {
	"PATH",
	"TERM",
	"COLORTERM",
	"NO_COLOR",
	"LANG",
	"LANGUAGE",
	"TZ",
	"USER",
	"LOGNAME",
	/* These choose among the toolchains on PATH. */
	"PYENV_VERSION",
	"RBENV_VERSION",
	"RUSTUP_HOME",
	"RUSTUP_TOOLCHAIN",
	"JAVA_HOME",
	"GOROOT",
	"VIRTUAL_ENV",
};

static const char *const locale_categories[] = {
	"LC_ALL",	  "LC_ADDRESS",	  "LC_COLLATE",	 "LC_CTYPE", "LC_IDENTIFICATION",
	"LC_MEASUREMENT", "LC_MESSAGES",  "LC_MONETARY", "LC_NAME",  "LC_NUMERIC",
	"LC_PAPER",	  "LC_TELEPHONE", "LC_TIME",
};

void environment_set(struct strings *environment, const char *name, const char *value)
{
	strings_assign(environment, xformat("%s=%s", name, value));
}

static void pass(struct strings *environment, const char *name)
{
	const char *value = getenv(name);

	if (value)
		environment_set(environment, name, value);
}

void environment_begin(struct strings *environment, const char *home, const char *directory)
{
	environment_set(environment, "PATH", DEFAULT_PATH);
	environment_set(environment, "HOME", home);
	environment_set(environment, "PWD", directory);
	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		pass(environment, harmless[i]);
	for (size_t i = 0; i < ARRAY_SIZE(locale_categories); i++)
		pass(environment, locale_categories[i]);
}

void environment_apply(struct strings *environment, const struct env_policy *policy)
{
	strings_each(name, &policy->pass)
		pass(environment, *name);
	strings_each(assignment, &policy->set)
		strings_assign(environment, xstrdup(*assignment));
}
