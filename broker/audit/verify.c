#include "broker/audit/verify.h"

#include <inttypes.h>
#include <stdio.h>

#include "broker/commands.h"
#include "lib/audit/chain.h"
#include "lib/audit/reader.h"
#include "lib/base/report.h"
#include "lib/base/text.h"

#define EXIT_BROKEN 1

/* Returns 0 at the end of an intact log; otherwise an exit status, with the cause. */
static int walk(struct audit_reader *reader, struct chain *chain, bool *closed, struct error *err)
{
	enum read_result result;
	struct slice line;

	while ((result = audit_read_line(reader, &line, err)) == READ_LINE) {
		if (chain_check(chain, line, err) < 0)
			return EXIT_BROKEN;
		*closed = slice_find(line, SLICE(",\"event\":\"exit\","));
	}
	if (result == READ_FAILED)
		return EXIT_USAGE;
	if (reader->bytes.len == 0 && chain->seq)
		return EXIT_SUCCESS;
	reader->line_number++;
	error_set(err, result == READ_TOO_LONG ? "it is too long to be a record"
		       : reader->bytes.len     ? "it is cut short"
					       : "the log is empty");
	return EXIT_BROKEN;
}

int verify_log(int fd, const char *path)
{
	struct audit_reader reader = { .fd = fd };
	scoped_buffer struct buffer name = { 0 };
	bool closed = false;
	struct chain chain;
	struct error err;
	int status;

	chain_init(&chain);
	status = walk(&reader, &chain, &closed, &err);
	buffer_free(&reader.bytes);
	text_add_escaped(&name, slice_of(path));
	if (status == EXIT_USAGE)
		report("%s: %s", path, err.text);
	else if (status == EXIT_BROKEN)
		printf("%s: not intact at record %" PRIu64 ": %s\n", buffer_text(&name),
		       reader.line_number, err.text);
	else
		printf("%s: intact, %" PRIu64 " records, the last with hash %s\n",
		       buffer_text(&name), chain.seq, chain.hash);
	if (status == EXIT_SUCCESS && !closed)
		report("note: it does not end with an exit record: the run is still going or was "
		       "killed, or the end was cut off");
	return status;
}
