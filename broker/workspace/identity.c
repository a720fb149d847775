#include "broker/workspace/identity.h"

#include "broker/workspace/git_files.h"

static void add_setting(struct buffer *out, const char *name, const char *value)
{
	if (!value)
		return;
	buffer_format(out, "%s\t%s = \"", out->len ? "" : "[user]\n", name);
	for (; *value; value++) {
		if (strchr("\"\\\n", *value))
			buffer_add_byte(out, '\\');
		buffer_add_byte(out, (char)(*value == '\n' ? 'n' : *value));
	}
	buffer_add_text(out, "\"\n");
}

int identity_plan(struct view *view, const char *git_directory, struct error *err)
{
	scoped_git_reading struct git_reading reading = {
		.git_directory = git_directory ? git_directory : "", .forgiving = true
	};
	scoped_free char *place = pathname_join(view->home, ".gitconfig");
	const struct step *supplier = view_supplier(view, place);
	scoped_strings struct strings paths = { 0 };
	scoped_buffer struct buffer text = { 0 };

	if (!supplier || supplier->kind != STEP_SCRATCH)
		return 0;
	git_list_user_configs(&paths);
	strings_each(path, &paths)
		if (git_read(&reading, *path, err) < 0)
			return -1;
	add_setting(&text, "name", git_config_get(&reading.config, "user.name"));
	add_setting(&text, "email", git_config_get(&reading.config, "user.email"));
	if (text.len)
		view_add_file(view, place, buffer_slice(&text));
	return 0;
}
