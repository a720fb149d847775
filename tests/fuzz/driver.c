/*
 * Runs a fuzz target without libFuzzer.
 *
 *   NAME                     its seeds, then mutations of them: the same ones every time
 *   NAME FILE...             these inputs
 *   NAME --write-seeds DIR   starts a corpus
 *
 * The inputs in finds/NAME, each of which once showed a fault, count as seeds.
 */
#include <fcntl.h>
#include <glob.h>

#include "lib/base/alloc.h"
#include "lib/base/io.h"
#include "lib/base/report.h"
#include "tests/fuzz/fuzz.h"

/* make gives the full path. */
#ifndef FINDS
#define FINDS "tests/fuzz/finds"
#endif

#define INPUT_MAX ((size_t)1 << 20)
#define CHANGES_MAX 6
#define RUN_MAX 32

static struct buffer *seeds;
static size_t seed_count;

static void add_seed(struct slice seed)
{
	seeds = xgrow(seeds, seed_count, sizeof(*seeds));
	buffer_add(&seeds[seed_count++], seed);
}

static size_t random_below(size_t bound)
{
	static uint64_t state;

	state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return bound ? (size_t)(state >> 33) % bound : 0;
}

/* From a copy of the exact size, so that ASan sees a read past the end. */
static void run(struct slice input)
{
	scoped_free uint8_t *copy = xalloc(input.len);

	memcpy(copy, input.at, input.len);
	LLVMFuzzerTestOneInput(copy, input.len);
}

static void replace(struct buffer *input, size_t at, size_t len, struct slice bytes)
{
	struct buffer changed = { 0 };

	buffer_add(&changed, slice_head(buffer_slice(input), at));
	buffer_add(&changed, bytes);
	buffer_add(&changed, slice_skip(buffer_slice(input), at + len));
	buffer_free(input);
	*input = changed;
}

/* Most changes keep the length, so that what follows them still parses. */
static void mutate(struct buffer *input)
{
	static const char zeroes[8], ones[] = "\xff\xff\xff\xff\xff\xff\xff\xff";
	struct slice other = buffer_slice(&seeds[random_below(seed_count)]);
	size_t at = random_below(input->len), width = (size_t)1 << random_below(4);
	size_t len = 1 + random_below(RUN_MAX);
	unsigned int byte = at < input->len ? (uint8_t)buffer_slice(input).at[at] : 0;

	other = slice_head(slice_skip(other, random_below(other.len)), len);
	switch (random_below(10)) {
	case 0:
		replace(input, at, 0, other);
		return;
	case 1:
		replace(input, at, random_below(4) ? len : input->len, SLICE(""));
		return;
	case 2:
		replace(input, at, other.len, other);
		return;
	case 3:
		replace(input, at, width, (struct slice){ random_below(2) ? zeroes : ones, width });
		return;
	case 4:
	case 5:
		byte += (unsigned int)random_below(9) - 4;
		break;
	case 6:
	case 7:
		byte ^= 1U << random_below(8);
		break;
	default:
		byte = (unsigned int)random_below(256);
	}
	replace(input, at, 1, (struct slice){ &(char){ (char)byte }, 1 });
}

static void run_mutations(void)
{
	for (size_t i = 0; i < seed_count; i++)
		run(buffer_slice(&seeds[i]));
	for (unsigned int round = 0; round < fuzz_rounds; round++) {
		scoped_buffer struct buffer input = { 0 };

		buffer_add(&input, buffer_slice(&seeds[random_below(seed_count)]));
		for (size_t left = 1 + random_below(CHANGES_MAX); left; left--)
			mutate(&input);
		run(buffer_slice(&input));
	}
}

static void write_seeds(const char *directory)
{
	for (size_t i = 0; i < seed_count; i++) {
		scoped_free char *path = xformat("%s/seed-%zu", directory, i);

		unlink(path);
		if (create_file(AT_FDCWD, path, 0644, buffer_slice(&seeds[i])) < 0)
			fatal("cannot write %s: %s", path, strerror(errno));
	}
}

static void load(const char *path, void (*use)(struct slice input))
{
	scoped_buffer struct buffer input = { 0 };

	if (read_file(AT_FDCWD, path, INPUT_MAX, &input) < 0)
		fatal("cannot read %s: %s", path, strerror(errno));
	use(buffer_slice(&input));
}

static void add_finds(void)
{
	scoped_free char *pattern = xformat(FINDS "/%s/*", program_invocation_short_name);
	glob_t found = { 0 };

	REQUIRE(access(FINDS, R_OK) == 0);
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		load(found.gl_pathv[i], add_seed);
	globfree(&found);
}

int main(int argc, char **argv)
{
	fuzz_seeds(add_seed);
	REQUIRE(seed_count > 0);
	add_finds();
	if (argc == 1)
		run_mutations();
	else if (argc == 3 && strcmp(argv[1], "--write-seeds") == 0)
		write_seeds(argv[2]);
	else
		for (int i = 1; i < argc; i++)
			load(argv[i], run);
	return 0;
}
