/* exeat log: shows or verifies an audit log. */
#include <fcntl.h>
#include <inttypes.h>

#include "broker/audit/log_file.h"
#include "broker/audit/show.h"
#include "broker/audit/verify.h"
#include "broker/commands.h"
#include "broker/learn/suggest.h"
#include "broker/options.h"
#include "lib/audit/formats/exporter.h"
#include "lib/audit/reader.h"
#include "lib/base/alloc.h"
#include "lib/base/io.h"
#include "lib/base/report.h"
#include "lib/base/text.h"

#define FOLLOW_PAUSE_US 100000
#define OUTPUT_BATCH 32768

struct viewer {
	bool denied_only, follow, as_data, suggest;
	size_t open_runs;
	bool saw_exit;
	struct exporter exporter; /* EXPORT_JSON unless it is used */
	struct buffer out;
};

static int set_denied(void *viewer, const char *value, struct error *err)
{
	(void)value;
	(void)err;
	((struct viewer *)viewer)->denied_only = true;
	return 0;
}

static int set_follow(void *viewer, const char *value, struct error *err)
{
	(void)value;
	(void)err;
	((struct viewer *)viewer)->follow = true;
	return 0;
}

static int set_suggest(void *viewer, const char *value, struct error *err)
{
	(void)value;
	(void)err;
	((struct viewer *)viewer)->suggest = true;
	return 0;
}

static int set_format(void *context, const char *value, struct error *err)
{
	struct viewer *viewer = context;

	viewer->exporter.format = EXPORT_JSON;
	viewer->as_data = strcmp(value, "text") != 0;
	if (viewer->as_data && !export_format_parse(value, &viewer->exporter.format))
		return error_set(err, "there is no format '%s'; use text, json, ocsf or cef",
				 value);
	return 0;
}

static const struct option_spec log_options[] = {
	{ "denied", 0, NULL, "show only what was denied", set_denied },
	{ "follow", 'f', NULL, "wait for more, until the run has ended", set_follow },
	{ "format", 0, "text|json|ocsf|cef", "text by default", set_format },
	{ "suggest", 0, NULL, "print a policy that would allow what was denied", set_suggest },
};

static const struct command_spec log_command = {
	.name = "log",
	.usage = "Usage: exeat log [OPTIONS] [FILE]\n"
		 "       exeat log verify [FILE]\n"
		 "       exeat log ship --help\n"
		 "\n"
		 "Shows an audit log: by default, that of the latest run that was given no "
		 "--audit.\n"
		 "verify checks its hash chain, and exits with 0 if it is intact, 1 if it is not,\n"
		 "and 2 on an error.\n",
	.options = log_options,
	.option_count = ARRAY_SIZE(log_options),
};

static int take_line(struct viewer *viewer, struct slice line, struct error *err)
{
	json_t *object = json_loadb(line.at, line.len, JSON_ALLOW_NUL, NULL);
	bool exports = viewer->exporter.format != EXPORT_JSON;
	struct record record;
	struct entry entry;

	if (!object || !record_from_json(object, &record) ||
	    (exports && !entry_read(&entry, line, object))) {
		json_decref(object);
		return error_set(err, "it is not an audit record");
	}
	viewer->open_runs += record.event == EVENT_START;
	viewer->open_runs -= record.event == EVENT_EXIT && viewer->open_runs;
	viewer->saw_exit |= record.event == EVENT_EXIT;
	if (exports)
		exporter_take(&viewer->exporter, &entry);
	if (!viewer->denied_only || record_is_denial(&record)) {
		if (exports) {
			exporter_write(&viewer->exporter, &entry, &viewer->out);
			buffer_add_byte(&viewer->out, '\n');
		} else if (viewer->as_data) {
			buffer_format(&viewer->out, "%.*s\n", SLICE_ARGS(line));
		} else {
			show_record(object, &record, &viewer->out);
		}
	}
	json_decref(object);
	return 0;
}

static int print_pending(struct viewer *viewer, struct error *err)
{
	if (write_all(STDOUT_FILENO, buffer_slice(&viewer->out).at, viewer->out.len) < 0)
		return error_errno(err, "cannot print it");
	buffer_clear(&viewer->out);
	return 0;
}

static int show_lines(struct viewer *viewer, struct audit_reader *reader, struct error *err)
{
	for (;;) {
		struct slice line;
		enum read_result result = audit_read_line(reader, &line, err);
		bool bad = result == READ_LINE && take_line(viewer, line, err) < 0;

		if ((result != READ_LINE || bad || viewer->out.len > OUTPUT_BATCH) &&
		    print_pending(viewer, err) < 0)
			return -1;
		if (bad)
			return error_prefix(err, "line %" PRIu64, reader->line_number);
		if (result == READ_LINE)
			continue;
		if (result == READ_FAILED)
			return -1;
		if (result == READ_END && viewer->follow &&
		    (viewer->open_runs || !viewer->saw_exit))
			usleep(FOLLOW_PAUSE_US);
		else if (reader->bytes.len)
			return error_set(err, "line %" PRIu64 " is cut short or too long",
					 reader->line_number + 1);
		else
			return 0;
	}
}

static int show_log(struct viewer *viewer, int fd, const char *path)
{
	struct audit_reader reader = { .fd = fd };
	struct error err;
	int result = show_lines(viewer, &reader, &err);

	if (result < 0)
		report("%s: %s", path, err.text);
	buffer_free(&reader.bytes);
	buffer_free(&viewer->out);
	exporter_free(&viewer->exporter);
	return result < 0 ? EXIT_USAGE : EXIT_SUCCESS;
}

static int read_log(int argc, char **argv)
{
	scoped_strings struct strings operands = { 0 };
	scoped_free char *path = NULL;
	scoped_fd int fd = -1;
	struct viewer viewer = { 0 };
	struct error err;
	enum options_result result =
		options_parse(&log_command, argc, argv, &viewer, NULL, &operands, &err);
	size_t verify = operands.count && strcmp(operands.items[0], "verify") == 0;

	if (result == OPTIONS_HELP_SHOWN)
		return EXIT_SUCCESS;
	if (result == OPTIONS_PARSED && operands.count > verify + 1)
		error_set(&err, "name one file at a time");
	else if (result == OPTIONS_PARSED && viewer.suggest &&
		 (verify || viewer.follow || viewer.as_data))
		error_set(&err, "--suggest prints one policy, as YAML; give it only a file");
	else if (result == OPTIONS_PARSED)
		path = operands.count > verify ? xstrdup(operands.items[verify])
					       : log_file_latest(&err);
	fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd >= 0 && viewer.suggest)
		return suggest_from_log(fd, path);
	if (fd >= 0)
		return verify ? verify_log(fd, path) : show_log(&viewer, fd, path);
	if (path)
		error_errno(&err, "cannot open %s", path);
	report("%s", err.text);
	return EXIT_USAGE;
}

int command_log(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "ship") == 0)
		return command_ship(argc - 1, argv + 1);
	return read_log(argc, argv);
}
