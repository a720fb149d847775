/*
 * Commands that join a running sandbox. Init forks them, so they have all that confines the
 * workload: namespaces, Landlock, both filters and the limits.
 */
#pragma once

#include "launch/ns/sandbox.h"

#define JOINERS_MAX 64

/* Of the arguments, the environment and the directory together, so that init takes it at once. */
#define JOINER_TEXT_MAX ((size_t)2 << 20)

/* In place of a wait status: there was no room for another process. */
#define JOINER_NOT_STARTED (-1)

enum joiner_descriptor {
	JOINER_INPUT,
	JOINER_OUTPUT,
	JOINER_ERRORS,
	JOINER_STATUS, /* a pipe that gets its wait status, as an int */
	JOINER_DESCRIPTORS,
};

struct joiner_order {
	uint64_t id;
	struct strings arguments, environment;
	char *directory;
	int fds[JOINER_DESCRIPTORS]; /* borrowed */
};

/* In the broker. A signal goes to the command's whole process group. */
MUST_CHECK int joiner_send(const struct sandbox *sandbox, const struct joiner_order *order,
			   struct error *err);
void joiner_signal(const struct sandbox *sandbox, uint64_t id, int number);

/* In init. False if the parcel is not for this module, or is malformed. */
MUST_CHECK bool joiners_obey(struct parcel *parcel, const struct sandbox_spec *spec,
			     const struct sandbox_start *start);

/* In init: some child has ended. */
void joiners_reaped(pid_t pid, int status);
