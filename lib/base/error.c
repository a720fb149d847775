#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static PRINTF_LIKE(2, 0) void append_list(struct error *err, const char *format, va_list args)
{
	size_t used = strlen(err->text);

	(void)vsnprintf(err->text + used, sizeof(err->text) - used, format, args);
}

static PRINTF_LIKE(2, 3) void append(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	append_list(err, format, args);
	va_end(args);
}

int error_set(struct error *err, const char *format, ...)
{
	va_list args;

	err->code = 0;
	err->text[0] = '\0';
	va_start(args, format);
	append_list(err, format, args);
	va_end(args);
	return -1;
}

int error_errno(struct error *err, const char *format, ...)
{
	va_list args;

	err->code = errno;
	err->text[0] = '\0';
	va_start(args, format);
	append_list(err, format, args);
	va_end(args);
	append(err, ": %s", strerror(err->code));
	return -1;
}

int error_prefix(struct error *err, const char *format, ...)
{
	struct error cause = *err;
	va_list args;

	err->text[0] = '\0';
	va_start(args, format);
	append_list(err, format, args);
	va_end(args);
	append(err, ": %s", cause.text);
	return -1;
}

int error_remedy(struct error *err, const char *format, ...)
{
	va_list args;

	append(err, "; ");
	va_start(args, format);
	append_list(err, format, args);
	va_end(args);
	return -1;
}
