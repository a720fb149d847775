#include "lib/base/title.h"

#include <stdio.h>
#include <sys/prctl.h>

#include "lib/base/strings.h"

static struct {
	char *at;
	size_t len;
	struct strings copy;
} arguments;

/* The kernel lays them out one after another. */
char **title_prepare(int argc, char **argv)
{
	arguments.at = argv[0];
	for (int i = 0; i < argc; i++) {
		arguments.len += strlen(argv[i]) + 1;
		strings_add(&arguments.copy, argv[i]);
	}
	return argc ? arguments.copy.items : argv;
}

int title_set(const char *title)
{
	if (arguments.len > 1) {
		memset(arguments.at, 0, arguments.len);
		(void)snprintf(arguments.at, arguments.len - 1, "%s", title);
		/* Unless the last byte is a NUL, Linux stops at the first, and shows no length. */
		arguments.at[arguments.len - 1] = ' ';
	}
	return prctl(PR_SET_NAME, title, 0UL, 0UL, 0UL);
}
