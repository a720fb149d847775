/* What the workload runs on and as whom: the host's system or a foreign tree, and which ids. */
#pragma once

#include "launch/ns/id_map.h"
#include "launch/ns/view.h"
#include "lib/policy/policy.h"

struct run_settings;
struct session;

struct root_settings {
	/* From the command line. */
	const char *rootfs, *image;
	uint64_t image_limit; /* 0 for the default */
	bool has_uid, single_id;
	uid_t uid;
	/* From root_locate() and root_prepare(). */
	struct id_map ids;
	char *named, *tree; /* absolute: as it was given, and free of links; NULL on the host's */
	const char *image_name; /* which of several, or NULL */
	char *image_id;		/* the digest of its configuration */
	int lock;		/* keeps an image's tree in the cache */
	struct strings environment;
	char *directory; /* to start in, or NULL */
};

/* Was the workload asked to be root? */
static inline bool root_is_wanted(const struct root_settings *root)
{
	return root->has_uid && root->uid == 0;
}

/* The descriptor that must stay open for the whole run, or -1. */
static inline int root_lock(const struct root_settings *root)
{
	return root->image && root->tree ? root->lock : -1;
}

/* Before the workspace is entered. */
MUST_CHECK int root_locate(struct run_settings *settings, struct error *err);

/* Chooses the ids, and finds the tree. Unpacking an image may take minutes. */
MUST_CHECK int root_prepare(struct run_settings *settings, struct error *err);

/* Does root get the capabilities that make it master of files and users? */
bool root_has_powers(const struct run_settings *settings);

/* Plans the view, in place of plan_view(). */
MUST_CHECK int root_plan_view(struct session *session, struct error *err);

/* Once every grant has been planned: guards the tree, and begins the environment. */
MUST_CHECK int root_furnish(struct session *session, struct error *err);
void root_free(struct root_settings *root);
