#include "lib/audit/chain.h"

#include <inttypes.h>

void chain_init(struct chain *chain)
{
	*chain = (struct chain){ 0 };
	memset(chain->hash, '0', DIGEST_HEX_LEN);
}

static void advance(struct chain *chain, uint64_t seq, struct slice line)
{
	chain->seq = seq;
	digest_hex(line, chain->hash);
}

void chain_write(struct chain *chain, const char *sandbox, const struct timespec *time,
		 const struct record *record, struct buffer *out)
{
	size_t start = out->len;
	char seconds[sizeof("YYYY-MM-DDThh:mm:ss")] = "";
	struct tm parts;

	if (gmtime_r(&time->tv_sec, &parts))
		(void)strftime(seconds, sizeof(seconds), "%Y-%m-%dT%H:%M:%S", &parts);
	buffer_reserve(out, 512);
	buffer_format(out, "{\"v\":%d,\"seq\":%" PRIu64 ",\"time\":\"%s.%06ldZ\"", AUDIT_VERSION,
		      chain->seq + 1, seconds, time->tv_nsec / 1000);
	buffer_format(out, ",\"sandbox\":\"%s\",\"event\":\"%s\"", sandbox,
		      event_name(record->event));
	record_add_json_fields(record, out);
	buffer_format(out, ",\"prev\":\"%s\"}", chain->hash);
	advance(chain, chain->seq + 1, slice_skip(buffer_slice(out), start));
	buffer_add_byte(out, '\n');
}

static bool take_number(struct slice *rest, struct slice key, uint64_t *number)
{
	struct slice digits;

	if (!slice_starts(*rest, key))
		return false;
	*rest = slice_skip(*rest, key.len);
	return slice_cut(rest, ',', &digits) && slice_to_number(digits, INT64_MAX, number);
}

/* The writer fixes where `v`, `seq` and `prev` stand, so no JSON parser is needed to find them. */
static int parse_line(struct slice line, uint64_t *seq, struct slice *prev, struct error *err)
{
	struct slice key = SLICE(",\"prev\":\""), end = SLICE("\"}");
	size_t tail = key.len + DIGEST_HEX_LEN + end.len;
	uint64_t version;

	if (!take_number(&line, SLICE("{\"v\":"), &version))
		return error_set(err, "it is not an audit record");
	if (version != AUDIT_VERSION)
		return error_set(err,
				 "it has format version %" PRIu64 ", and this release reads %d",
				 version, AUDIT_VERSION);
	if (!take_number(&line, SLICE("\"seq\":"), seq) || line.len < tail)
		return error_set(err, "it is not an audit record");
	line = slice_skip(line, line.len - tail);
	if (!slice_starts(line, key) || !slice_ends(line, end))
		return error_set(err, "it does not end as an audit record does");
	*prev = slice_head(slice_skip(line, key.len), DIGEST_HEX_LEN);
	return 0;
}

int chain_check(struct chain *chain, struct slice line, struct error *err)
{
	struct slice prev = { 0 };
	uint64_t seq = 0;

	if (parse_line(line, &seq, &prev, err) < 0)
		return -1;
	if (seq != chain->seq + 1)
		return error_set(err,
				 "its seq is %" PRIu64 " where %" PRIu64
				 " is due: records were removed, added or reordered",
				 seq, chain->seq + 1);
	if (!slice_equal(prev, slice_of(chain->hash)))
		return error_set(err, "its prev is not the hash of the record before: "
				      "one of the two was changed");
	advance(chain, seq, line);
	return 0;
}

int chain_resume(struct chain *chain, struct slice line, struct error *err)
{
	struct slice prev;
	uint64_t seq = 0;

	if (parse_line(line, &seq, &prev, err) < 0)
		return -1;
	advance(chain, seq, line);
	return 0;
}
