#include "lib/base/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <termios.h>

#include "lib/base/io.h"
#include "lib/base/text.h"

#define MESSAGE_MAX 2048

static void (*before_fatal)(void);
static struct {
	pid_t process;
	int fd;
} diversion;

/* A terminal in raw mode needs the carriage return spelled out. */
static struct slice line_end(void)
{
	struct termios modes;

	if (tcgetattr(STDERR_FILENO, &modes) == 0 && !(modes.c_oflag & OPOST))
		return SLICE("\r\n");
	return SLICE("\n");
}

/* Allocates nothing, because it also reports running out of memory. */
static PRINTF_LIKE(1, 0) void report_list(const char *format, va_list args)
{
	char message[MESSAGE_MAX];
	char line[sizeof("exeat: \r\n") + (size_t)MESSAGE_MAX * TEXT_ESCAPE_GROWTH] = "exeat: ";
	size_t len = strlen(line);
	struct slice end = line_end();

	(void)vsnprintf(message, sizeof(message), format, args);
	len += text_escape(slice_of(message), line + len);
	memcpy(line + len, end.at, end.len);
	if (write_all(diversion.process == getpid() ? diversion.fd : STDERR_FILENO, line,
		      len + end.len) < 0)
		return; /* There is nowhere left to say so. */
}

void report(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report_list(format, args);
	va_end(args);
}

void report_divert(int fd)
{
	diversion.process = getpid();
	diversion.fd = fd;
}

void report_before_fatal(void (*hook)(void))
{
	before_fatal = hook;
}

void fatal(const char *format, ...)
{
	va_list args;

	if (before_fatal)
		before_fatal();
	va_start(args, format);
	report_list(format, args);
	va_end(args);
	_exit(EXIT_OWN_FAILURE);
}
