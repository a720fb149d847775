/* A failure in words. The functions return -1, so that `return error_set(...)` reads well. */
#pragma once

#include "lib/base/scope.h"

struct error {
	int code; /* errno at the failure, or 0 */
	char text[1024];
};

int error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* As error_set(), followed by ": " and the meaning of errno. */
int error_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts context, and ": ", before the text. */
int error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "; " and a remedy after the text. */
int error_remedy(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
