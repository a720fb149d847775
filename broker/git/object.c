#include "broker/git/object.h"

#include <sys/stat.h>

#include "broker/trust/certificate.h"
#include "lib/base/cursor.h"
#include "lib/base/digest.h"
#include "lib/base/encoding.h"

#define MODE_DIGITS_MAX 6

bool git_id_parse(struct slice text, struct git_id *id)
{
	size_t len = 0;

	*id = (struct git_id){ 0 };
	for (; len < size_min(text.len, GIT_ID_LEN_MAX) && hex_digit(text.at[len]) >= 0; len++)
		id->hex[len] = ascii_lower(text.at[len]);
	return len == (size_t)2 * SHA1_LEN || len == DIGEST_HEX_LEN;
}

struct git_id git_id_compute(const struct git_id *like, struct slice type, struct slice bytes)
{
	scoped_buffer struct buffer whole = { 0 };
	struct git_id id = { 0 };
	char sum[SHA1_LEN];

	buffer_format(&whole, "%.*s %zu", SLICE_ARGS(type), bytes.len);
	buffer_add_byte(&whole, '\0');
	if (strlen(like->hex) == DIGEST_HEX_LEN) {
		buffer_add(&whole, bytes);
		digest_hex(buffer_slice(&whole), id.hex);
	} else {
		checksum_sha1(buffer_slice(&whole), bytes, sum);
		hex_encode((struct slice){ sum, sizeof(sum) }, id.hex);
	}
	return id;
}

bool git_header_next(struct slice *rest, struct slice *name, struct git_id *id)
{
	struct slice line;

	/* The lines that have ids come before all others. */
	return slice_cut(rest, '\n', &line) && slice_cut(&line, ' ', name) &&
	       git_id_parse(line, id) && line.len == strlen(id->hex);
}

bool git_tree_next(struct slice *rest, const struct git_id *tree, struct git_tree_entry *entry)
{
	struct slice mode, id;

	*entry = (struct git_tree_entry){ 0 };
	if (!slice_cut(rest, ' ', &mode) || mode.len > MODE_DIGITS_MAX ||
	    !slice_cut(rest, '\0', &entry->name) || !cursor_take(rest, strlen(tree->hex) / 2, &id))
		return false;
	for (size_t i = 0; i < mode.len; i++)
		entry->mode = entry->mode * 8 + (mode.at[i] & 7);
	entry->mode = git_mode_of(entry->mode);
	hex_encode(id, entry->id.hex);
	return entry->name.len && !slice_find(entry->name, SLICE("/"));
}

unsigned int git_mode_of(unsigned int mode)
{
	return S_ISREG(mode) ? S_IFREG | (mode & S_IXUSR ? 0755 : 0644) : mode & S_IFMT;
}
