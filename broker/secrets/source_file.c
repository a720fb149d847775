#include <fcntl.h>

#include "broker/secrets/source.h"
#include "lib/base/io.h"

static int fetch(const struct secret_source *from, struct secret *value, struct error *err)
{
	scoped_fd int fd = open(from->location, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	scoped_buffer struct buffer contents = { .sensitive = true };
	struct slice text;

	if (fd < 0 || read_all(fd, SECRET_VALUE_MAX, &contents) < 0)
		return error_errno(err, "cannot read %s", from->location);
	text = buffer_slice(&contents);
	text = slice_skip(text, slice_starts(text, SLICE("\xef\xbb\xbf")) ? 3 : 0);
	text.len -= slice_ends(text, SLICE("\n"));
	text.len -= slice_ends(text, SLICE("\r"));
	secret_set(value, text);
	return 0;
}

const struct source source_file = { .is_volatile = true, .fetch = fetch };
