/* A cover falls off when the host removes or replaces the file beneath it. This puts it back. */
#pragma once

#include "broker/workspace/directory_watch.h"
#include "broker/workspace/setup.h"

struct covers {
	struct cover *items; /* children before their parents */
	size_t count;
	struct anchor *anchors;
	size_t anchor_count;
	struct strings directories; /* inside: those in which a change can uncover something */
};

/* Notes the covers of a sealed sandbox, whose workload has not started. */
MUST_CHECK int covers_list(struct covers *covers, const struct workspace_setup *setup,
			   struct error *err);
void covers_watch(const struct covers *covers, struct directory_watch *watch);

/* Returns 1 if any place has come, gone or been covered again since the last call, else 0; or -1.
 */
MUST_CHECK int covers_restore(struct covers *covers, const struct workspace_setup *setup,
			      struct error *err);

/* Names what a workload with namespaces of its own has replaced since the last look. */
void covers_take_stock(struct covers *covers, const struct workspace_setup *setup);
void covers_free(struct covers *covers);
