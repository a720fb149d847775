/* The flags of every command that writes a log. Its settings begin with a struct run_settings. */
#pragma once

#include "lib/base/error.h"

/* Replaces `path` with the absolute form of `value`. */
MUST_CHECK int log_option_path(char **path, const char *value, struct error *err);

int log_option_audit(void *context, const char *value, struct error *err);
int log_option_name(void *context, const char *value, struct error *err);
int log_option_label(void *context, const char *value, struct error *err);
int log_option_quiet(void *context, const char *value, struct error *err);

/* clang-format off */
#define LOG_OPTIONS \
	{ "audit", 0, "FILE", "append the audit log to FILE", log_option_audit }, \
	{ "name", 0, "NAME", "name the run, for exeat ps and the log", log_option_name }, \
	{ "label", 0, "KEY=VALUE", "label the run in the log", log_option_label }, \
	{ "quiet", 'q', NULL, "do not print denials and warnings", log_option_quiet }
/* clang-format on */
