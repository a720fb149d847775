#include "proxy/net/datagrams.h"

#include "lib/base/alloc.h"

#define DATAGRAMS_PER_TURN 32

struct receiver {
	struct job job;
	int socket;
	bool (*take_one)(struct gate *gate, int socket);
};

static void run(void *context)
{
	struct receiver *receiver = context;
	struct gate *gate = receiver->job.gate;

	for (int i = 0; i < DATAGRAMS_PER_TURN; i++) {
		if (receiver->take_one(gate, receiver->socket))
			continue;
		if (gate->phase != GATE_SERVING) {
			job_end(&receiver->job);
			free(receiver);
		}
		return;
	}
	task_wake(&receiver->job.task);
}

void datagrams_start(struct gate *gate, int socket, bool (*take_one)(struct gate *gate, int socket))
{
	struct receiver *receiver = xalloc(sizeof(*receiver));

	receiver->socket = socket;
	receiver->take_one = take_one;
	job_start(&receiver->job, gate, run, receiver);
	task_watch(&receiver->job.task, socket, EV_READ);
}
