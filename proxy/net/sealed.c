#include "proxy/net/sealed.h"

#include <openssl/bio.h>
#include <sys/socket.h>

#include "lib/base/alloc.h"
#include "proxy/ceilings.h"

/* A window of plain bytes, with its records' headers and tags. */
#define SEALED_WINDOW (WINDOW + WINDOW / 512)

/* Most buffers are emptied within the call that filled them, so nearly all share this storage. */
static struct buffer spare;

static void borrow_storage(struct buffer *buffer)
{
	if (buffer->storage)
		return;
	*buffer = spare;
	spare = (struct buffer){ 0 };
	buffer_reserve(buffer, SEALED_WINDOW);
}

static void consume(struct buffer *buffer, size_t len)
{
	buffer_consume(buffer, len);
	if (buffer->len)
		return;
	buffer_free(&spare);
	spare = *buffer;
	*buffer = (struct buffer){ 0 };
}

ssize_t sealed_receive(struct sealed *sealed)
{
	ssize_t got;

	borrow_storage(&sealed->in);
	got = recv(sealed->fd, buffer_reserve(&sealed->in, SEALED_WINDOW), SEALED_WINDOW, 0);
	sealed->at_end |= got == 0;
	if (got > 0)
		buffer_commit(&sealed->in, (size_t)got);
	else
		consume(&sealed->in, 0);
	return got;
}

ssize_t sealed_send(struct sealed *sealed)
{
	ssize_t sent =
		send(sealed->fd, buffer_slice(&sealed->out).at, sealed->out.len, MSG_NOSIGNAL);

	if (sent > 0)
		consume(&sealed->out, (size_t)sent);
	return sent;
}

static int outcome(BIO *bio, ssize_t result, int direction)
{
	BIO_clear_retry_flags(bio);
	if (result < 0 && (errno == EAGAIN || errno == EINTR))
		BIO_set_flags(bio, BIO_FLAGS_SHOULD_RETRY | direction);
	return (int)result;
}

static int on_read(BIO *bio, char *bytes, int max)
{
	struct sealed *sealed = BIO_get_data(bio);
	ssize_t result = sealed->in.len ? (ssize_t)sealed->in.len : sealed_receive(sealed);

	if (result > 0) {
		result = result < max ? result : max;
		memcpy(bytes, buffer_slice(&sealed->in).at, (size_t)result);
		consume(&sealed->in, (size_t)result);
	}
	return outcome(bio, result, BIO_FLAGS_READ);
}

static int on_write(BIO *bio, const char *bytes, int len)
{
	struct sealed *sealed = BIO_get_data(bio);

	if (sealed->gathers) {
		borrow_storage(&sealed->out);
		buffer_add(&sealed->out, (struct slice){ bytes, (size_t)len });
		return outcome(bio, len, BIO_FLAGS_WRITE);
	}
	/* An alert, say, must not overtake the records before it. */
	while (sealed->out.len)
		if (sealed_send(sealed) < 0)
			return outcome(bio, -1, BIO_FLAGS_WRITE);
	return outcome(bio, send(sealed->fd, bytes, (size_t)len, MSG_NOSIGNAL), BIO_FLAGS_WRITE);
}

static long on_control(BIO *bio, int command, long number, void *pointer)
{
	const struct sealed *sealed = BIO_get_data(bio);

	(void)number;
	(void)pointer;
	return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && sealed->at_end);
}

BIO *sealed_open(struct sealed *sealed, int fd)
{
	static BIO_METHOD *method;
	BIO *bio;

	if (!method) {
		method = xcheck(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "sealed"));
		BIO_meth_set_read(method, on_read);
		BIO_meth_set_write(method, on_write);
		BIO_meth_set_ctrl(method, on_control);
	}
	*sealed = (struct sealed){ .fd = fd };
	bio = xcheck(BIO_new(method));
	BIO_set_data(bio, sealed);
	BIO_set_init(bio, 1);
	return bio;
}

void sealed_close(struct sealed *sealed)
{
	buffer_free(&sealed->in);
	buffer_free(&sealed->out);
}
