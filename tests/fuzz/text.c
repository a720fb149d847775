/* Bytes of a workload's choosing, such as an argument or a file's name, through what quotes them.
 */
#include <jansson.h>

#include "lib/audit/arguments.h"
#include "lib/base/alloc.h"
#include "lib/base/encoding.h"
#include "lib/base/glob.h"
#include "lib/base/mountinfo.h"
#include "lib/base/text.h"
#include "tests/fuzz/support.h"

#define MODELLED_MAX 32

const unsigned int fuzz_rounds = 15000;

void fuzz_seeds(void (*add)(struct slice seed))
{
	add(SLICE("curl\0-u\0me:word\0https://me:word@a.test/?token=a&b\0--password=\x1b\xff\""));
	add(SLICE("-H\0Authorization: Bearer ghp_0123456789abcdef\0KEY='a b' \xe2\x80\xa8%41"));
	add(SLICE("/srv/**/a*b/*.c\0/srv/x/y/abab/d.c"));
	add(SLICE("36 35 98:0 /a\\040b /mnt rw master:1 - ext3 /dev/root rw,errors=continue\n"));
}

static void check_quoting(struct slice bytes)
{
	scoped_buffer struct buffer escaped = { 0 }, json = { 0 };
	json_t *read;

	text_add_escaped(&escaped, bytes);
	REQUIRE(is_displayable(buffer_slice(&escaped)) && !strchr(buffer_text(&escaped), '\n'));
	text_add_json(&json, bytes);
	REQUIRE(is_displayable(buffer_slice(&json)));
	read = json_loads(buffer_text(&json), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
	REQUIRE(json_is_string(read));
	REQUIRE(!is_displayable(bytes) ||
		slice_equal(bytes,
			    (struct slice){ json_string_value(read), json_string_length(read) }));
	json_decref(read);
}

static void check_encodings(struct slice bytes)
{
	scoped_buffer struct buffer encoded = { 0 }, decoded = { 0 };

	base64_encode(bytes, &encoded);
	REQUIRE(base64_decode(buffer_slice(&encoded), &decoded));
	REQUIRE(slice_equal(buffer_slice(&decoded), bytes));
	buffer_clear(&encoded);
	buffer_clear(&decoded);
	percent_encode(bytes, "", &encoded);
	percent_decode(buffer_slice(&encoded), &decoded);
	REQUIRE(slice_equal(buffer_slice(&decoded), bytes));
	buffer_clear(&decoded);
	REQUIRE(!base64_decode(bytes, &decoded) || decoded.len <= bytes.len);
}

/* Redaction may not lose an argument, or a command could hide behind it. */
static void check_arguments(const struct strings *arguments)
{
	scoped_buffer struct buffer json = { 0 };
	json_t *read;
	size_t count;

	arguments_to_json(arguments, false, &json);
	read = json_loads(buffer_text(&json), 0, NULL);
	count = json_array_size(read);
	REQUIRE(json_is_array(read));
	REQUIRE(count == arguments->count ||
		strcmp(json_string_value(json_array_get(read, count - 1)), "...") == 0);
	json_decref(read);
}

/* Tries every way, where the real matcher goes back only to the last wildcard. */
static bool model_matches(const char *pattern, const char *path)
{
	if (strncmp(pattern, "/**", 3) == 0 && (pattern[3] == '/' || !pattern[3]))
		return model_matches(pattern + 3, path) ||
		       (*path == '/' && model_matches(pattern, strchrnul(path + 1, '/')));
	if (*pattern == '*')
		return model_matches(pattern + strspn(pattern, "*"), path) ||
		       (*path && *path != '/' && model_matches(pattern, path + 1));
	return *pattern == *path && (!*path || model_matches(pattern + 1, path + 1));
}

static bool is_modelled(const char *path)
{
	return path[0] == '/' && strlen(path) <= MODELLED_MAX && !strstr(path, "//") &&
	       !slice_ends(slice_of(path), SLICE("/"));
}

static void check_glob(const char *pattern, const char *path)
{
	/* A final ** needs a name: the directory above it is no file that could be opened. */
	if (is_modelled(pattern) && is_modelled(path))
		REQUIRE(glob_matches_path(slice_of(pattern), slice_of(path)) ==
				model_matches(pattern, path) ||
			(slice_ends(slice_of(pattern), SLICE("/**")) &&
			 model_matches(pattern, path)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice bytes = { (const char *)data, size }, word;
	scoped_strings struct strings words = { 0 };
	static struct mount_entry mount;

	check_quoting(bytes);
	check_encodings(bytes);
	for (struct slice rest = bytes; mountinfo_next(&rest, &mount);)
		REQUIRE(strlen(mount.root) + strlen(mount.place) + mount.type.len <= size);
	while (bytes.len) {
		slice_cut(&bytes, '\0', &word);
		strings_adopt(&words, slice_dup(word));
	}
	check_arguments(&words);
	if (words.count >= 2)
		check_glob(words.items[0], words.items[1]);
	return 0;
}
