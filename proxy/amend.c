#include "proxy/amend.h"

#include "lib/base/cursor.h"
#include "lib/policy/snapshot.h"
#include "proxy/net/dial.h"
#include "proxy/secrets/keyring.h"

bool amend_gate(struct gate *gate, struct slice amendment)
{
	struct policy *outdated = NULL, *amended;
	struct error err;
	struct job *job;
	uint64_t revoked;

	if (!cursor_number(&amendment, 8, &revoked))
		return false;
	if (amendment.len) {
		amended = snapshot_open(gate->policy, amendment, &err);
		if (!amended)
			return false;
		outdated = gate->amended;
		gate->policy = gate->amended = amended;
	}
	keyring_revoke(gate->keyring, revoked);
	LIST_FOREACH(job, &gate->jobs, entry)
		if (job->review)
			job->review(job->task.context);
	passages_review(gate);
	snapshot_close(outdated);
	return true;
}
