/* Messages for the user, on standard error. */
#pragma once

#include "lib/base/scope.h"

#define EXIT_OWN_FAILURE 125

/* Prints "exeat: " and one line. Control characters are escaped, so any text may be given. */
void report(const char *format, ...) PRINTF_LIKE(1, 2);

/* fatal() calls it first, from any thread. It must not allocate. */
void report_before_fatal(void (*hook)(void));

_Noreturn void fatal(const char *format, ...) PRINTF_LIKE(1, 2);
