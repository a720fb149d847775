/* For the programs that compile system call filters while exeat is built. */
#pragma once

#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>

#define AS_BINARY_TREE 2

static inline bool allowlist_add(scmp_filter_ctx filter, const int *calls, size_t count)
{
	/* libseccomp gives a negative number to a call that this architecture lacks. */
	for (size_t i = 0; i < count; i++)
		if (calls[i] >= 0 && seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0) < 0)
			return false;
	return true;
}

/* Prints the definition of a slice called NAME_allowlist. */
static inline bool allowlist_print(scmp_filter_ctx filter, const char *name)
{
	FILE *code = tmpfile();
	bool compiled =
		code && seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, AS_BINARY_TREE) == 0 &&
		seccomp_export_bpf(filter, fileno(code)) == 0 && fseek(code, 0, SEEK_SET) == 0;
	size_t len = 0;

	printf("const struct slice %s_allowlist = { \"", name);
	for (int byte; compiled && (byte = getc(code)) != EOF; len++)
		printf("\\%03o", (unsigned int)byte);
	printf("\", %zu };\n", len);
	return code && fclose(code) == 0 && len > 0;
}
