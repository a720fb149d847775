#include "broker/workspace/sweeper.h"

#include "broker/workspace/subordinate.h"
#include "lib/base/alloc.h"
#include "lib/base/report.h"
#include "lib/base/workers.h"

struct sweep {
	struct work work;
	struct sweeper *sweeper;
	struct parcel handles;
	char *folder;
};

void sweeper_remove(const char *path)
{
	struct error err;

	if (subordinate_remove_tree(path, &err) < 0)
		report("warning: %s", err.text);
}

static void run(struct work *work)
{
	struct sweep *sweep = CONTAINER_OF(work, struct sweep, work);
	sem_t *room = &sweep->sweeper->room;

	parcel_free(&sweep->handles);
	sweeper_remove(sweep->folder);
	free(sweep->folder);
	free(sweep);
	sem_post(room);
}

static void take_room(struct sweeper *sweeper)
{
	while (sem_wait(&sweeper->room) < 0)
		continue;
}

void sweeper_add(struct sweeper *sweeper, struct parcel *handles, char *folder)
{
	struct sweep *sweep = xalloc(sizeof(*sweep));

	if (!sweeper->workers) {
		sweeper->workers = workers_new(1);
		sem_init(&sweeper->room, 0, SWEEPS_MAX);
	}
	take_room(sweeper);
	*sweep = (struct sweep){ { .run = run }, sweeper, *handles, folder };
	*handles = (struct parcel){ 0 };
	workers_submit(sweeper->workers, &sweep->work);
}

void sweeper_finish(struct sweeper *sweeper)
{
	for (int i = 0; sweeper->workers && i < SWEEPS_MAX; i++)
		take_room(sweeper);
}
