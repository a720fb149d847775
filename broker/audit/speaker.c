#include "broker/audit/speaker.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "lib/base/alloc.h"
#include "lib/base/report.h"
#include "lib/base/workers.h"

#define PATIENCE_MS 50

struct line {
	struct work work;
	char text[];
};

static struct {
	struct workers *workers;
	int said; /* counts the lines that have gone out */
	eventfd_t unsaid;
} speaker;

static void say(struct work *work)
{
	report("%s", CONTAINER_OF(work, struct line, work)->text);
	eventfd_write(speaker.said, 1);
}

static void release(struct work *work)
{
	free(CONTAINER_OF(work, struct line, work));
}

static void await_lines(int timeout_ms)
{
	eventfd_t count;

	while (speaker.unsaid &&
	       poll(&(struct pollfd){ .fd = speaker.said, .events = POLLIN }, 1, timeout_ms) != 0)
		if (eventfd_read(speaker.said, &count) == 0)
			speaker.unsaid -= count;
}

void speaker_say(const char *text)
{
	struct line *line = xalloc(sizeof(*line) + strlen(text) + 1);

	if (!speaker.workers) {
		speaker.workers = workers_new(1);
		speaker.said = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
		if (speaker.said < 0)
			fatal("cannot create an eventfd: %s", strerror(errno));
	}
	await_lines(0);
	line->work = (struct work){ .run = say, .done = release };
	memcpy(line->text, text, strlen(text) + 1);
	workers_submit(speaker.workers, &line->work);
	if (++speaker.unsaid == 1)
		await_lines(PATIENCE_MS);
}

void speaker_drain(void)
{
	await_lines(-1);
}
