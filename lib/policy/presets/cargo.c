#include "lib/policy/presets/clients.h"
#include "lib/policy/presets/scan.h"

#define DEFAULT_INDEX "https://index.crates.io"
#define DEFAULT_FILES "https://static.crates.io"
#define SPARSE "sparse+"
#define REPLACEMENTS_MAX 8

/* Takes NAME from TABLE.NAME, where it may be quoted. */
static bool name_in(struct slice section, const char *table, struct slice *name)
{
	struct slice head;

	if (!slice_cut(&section, '.', &head) || !scan_is(slice_trim(head), table))
		return false;
	*name = scan_unquote(section);
	return true;
}

static struct slice setting(struct slice file, const char *table, struct slice name,
			    const char *key)
{
	struct slice found;

	for (struct ini ini = { .rest = file }; scan_setting(&ini);)
		if (name_in(ini.section, table, &found) && slice_equal(found, name) &&
		    scan_is(ini.key, key))
			return scan_unquote(ini.value);
	return SLICE("");
}

/* Only the index knows where its crates are, so the rule is for all of its host. */
static const char *add_index(struct survey *survey, struct slice index)
{
	bool sparse = slice_starts(index, SLICE(SPARSE));
	struct registry registry =
		survey_url(survey, slice_skip(index, sparse ? strlen(SPARSE) : 0));

	survey_add(survey, "host", registry.origin);
	if (sparse)
		return survey_format(survey, SPARSE "%s/", registry.url);
	survey_add(survey, "git_index", registry.url);
	return registry.url;
}

static bool is_on_the_web(struct slice index)
{
	return survey_is_url(index) || slice_starts(index, SLICE(SPARSE));
}

static struct slice find_mirror(struct slice file)
{
	struct slice name = SLICE("crates-io"), next, index;

	for (int i = 0; i < REPLACEMENTS_MAX; i++) {
		next = setting(file, "source", name, "replace-with");
		name = next.len ? next : name;
	}
	index = setting(file, "source", name, "registry");
	return index.len ? index : setting(file, "registries", name, "index");
}

static void add_line(struct survey *survey, const char *key, const char *value)
{
	survey_add(survey, "setting", survey_format(survey, "%s = \"%s\"", key, value));
}

static void add_variables(struct survey *survey)
{
	for (char **entry = environ; *entry; entry++) {
		struct slice index = slice_of(*entry), name;

		if (slice_cut(&index, '=', &name) &&
		    slice_starts(name, SLICE("CARGO_REGISTRIES_")) &&
		    slice_ends(name, SLICE("_INDEX")) && is_on_the_web(index))
			survey_add(survey, "variable",
				   survey_format(survey, "\"%s\": \"%s\"",
						 survey_word(survey, name),
						 add_index(survey, index)));
	}
}

void survey_cargo(struct survey *survey)
{
	struct slice file =
		survey_read(survey, survey_user_path(survey, "CARGO_HOME", ".cargo", "config"));
	struct slice mirror, name;

	if (file.len == 0)
		file = survey_read(survey,
				   survey_user_path(survey, "CARGO_HOME", ".cargo", "config.toml"));
	mirror = find_mirror(file);
	if (is_on_the_web(mirror)) {
		add_line(survey, "source.crates-io.replace-with", "exeat-mirror");
		add_line(survey, "source.exeat-mirror.registry", add_index(survey, mirror));
	} else {
		survey_add(survey, "host", DEFAULT_INDEX);
		survey_add(survey, "host", DEFAULT_FILES);
	}
	add_variables(survey);
	for (struct ini ini = { .rest = file }; scan_setting(&ini);)
		if (name_in(ini.section, "registries", &name) && scan_is(ini.key, "index") &&
		    is_on_the_web(scan_unquote(ini.value)))
			add_line(survey,
				 survey_format(survey, "registries.%s.index",
					       survey_word(survey, name)),
				 add_index(survey, scan_unquote(ini.value)));
}
