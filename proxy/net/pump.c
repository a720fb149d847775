#include "proxy/net/pump.h"

#include <fcntl.h>

#include "lib/base/alloc.h"
#include "proxy/ceilings.h"

#define SPARE_PIPES_MAX 4

struct pipe {
	int ends[2];
	bool is_wide;
	struct pipe *next;
};

static struct {
	struct pipe *spare;
	size_t spare_count, wide_count, count;
} pipes;

/* NULL when there are too many: their memory counts against the user's, and so the workload's. */
static struct pipe *pipe_borrow(void)
{
	struct pipe *pipe = pipes.spare;
	int ends[2];

	if (pipe) {
		pipes.spare = pipe->next;
		pipes.spare_count--;
		return pipe;
	}
	if (pipes.count == PIPES_MAX || pipe2(ends, O_NONBLOCK | O_CLOEXEC) < 0)
		return NULL;
	pipe = xalloc(sizeof(*pipe));
	pipe->is_wide = pipes.wide_count < WIDE_PIPES_MAX;
	if (!pipe->is_wide || fcntl(ends[0], F_SETPIPE_SZ, WIDE_PIPE_SIZE) < 0)
		fcntl(ends[0], F_SETPIPE_SZ, NARROW_PIPE_SIZE);
	pipes.wide_count += pipe->is_wide;
	pipes.count++;
	memcpy(pipe->ends, ends, sizeof(ends));
	return pipe;
}

/* A narrow pipe is not kept if a wide one, which takes a backlog in one call, could replace it. */
void pump_end(struct pump *pump)
{
	struct pipe *pipe = take_pointer(&pump->pipe);

	if (pipe && pump->queued == 0 && pipes.spare_count < SPARE_PIPES_MAX &&
	    (pipe->is_wide || pipes.wide_count == WIDE_PIPES_MAX)) {
		pipe->next = pipes.spare;
		pipes.spare = pipe;
		pipes.spare_count++;
	} else if (pipe) {
		close(pipe->ends[0]);
		close(pipe->ends[1]);
		pipes.wide_count -= pipe->is_wide;
		pipes.count--;
		free(pipe);
	}
	pump->queued = 0;
}

bool pump_is_done(const struct pump *pump, const struct stream *from, const struct stream *to)
{
	return to->write_ended || (from->read_ended && pump->queued == 0 && to->out.len == 0);
}

size_t pump_draw(struct pump *pump, struct stream *from, struct stream *to)
{
	if (pump->queued || to->out.len || to->write_ended || from->read_awaits || from->read_ended)
		return 0;
	pump->pipe = pipe_borrow();
	if (pump->pipe)
		pump->queued = stream_splice_in(from, pump->pipe->ends[1], WIDE_PIPE_SIZE);
	if (pump->queued == 0) {
		stream_fill(from);
		buffer_move(&to->out, &from->in, from->in.len);
	}
	return pump->queued + to->out.len;
}

bool pump_deliver(struct pump *pump, struct stream *from, struct stream *to)
{
	bool moved = false;

	if (pump->queued) {
		size_t sent = stream_splice_out(to, pump->pipe->ends[0], pump->queued);

		pump->queued -= sent;
		moved |= sent > 0;
	}
	if (pump->queued == 0 || to->write_ended)
		pump_end(pump);
	moved |= stream_flush(to);
	stream_rest(to);
	/* The read that found nothing has left a buffer. */
	if (!moved)
		stream_rest(from);
	if (pump_is_done(pump, from, to) && !from->error)
		moved |= stream_shutdown(to);
	return moved;
}
