#include "lib/base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/report.h"

void *xcheck(void *memory)
{
	if (!memory)
		fatal("out of memory");
	return memory;
}

void *xalloc(size_t size)
{
	return xcheck(calloc(1, size ? size : 1));
}

void *xresize(void *memory, size_t count, size_t size)
{
	return xcheck(reallocarray(memory, count ? count : 1, size));
}

void *xgrow(void *array, size_t count, size_t size)
{
	/* The capacity is always the next power of two, so it need not be stored. */
	if ((count & (count - 1)) == 0)
		array = xresize(array, count * 2, size);
	memset((char *)array + count * size, 0, size);
	return array;
}

char *xstrdup(const char *text)
{
	return xcheck(strdup(text));
}

char *xformat(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return xcheck(text);
}
