#include "broker/caller_environment.h"

#include "lib/base/secret.h"

void caller_environment_protect(void)
{
	static struct secret copy;
	size_t count = 0, text_size = 0;
	char **variables, *text;

	for (; environ[count]; count++)
		text_size += strlen(environ[count]) + 1;
	secret_alloc(&copy, (count + 1) * sizeof(char *) + text_size);
	variables = (char **)(void *)copy.bytes;
	text = (char *)(variables + count + 1);
	for (size_t i = 0; i < count; i++) {
		size_t len = strlen(environ[i]);

		/* Byte by byte: memcpy() would leave pieces in vector registers, which are
		 * inherited. */
		variables[i] = text;
		for (volatile char *from = environ[i]; *from; from++) {
			*text++ = *from;
			*from = '\0';
		}
		text = variables[i] + len + 1;
	}
	environ = variables;
}
