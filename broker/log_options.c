#include "broker/log_options.h"

#include "broker/control/place.h"
#include "broker/session.h"
#include "lib/base/alloc.h"

#define LABELS_MAX 64
#define LABEL_MAX_LEN 1024

int log_option_path(char **path, const char *value, struct error *err)
{
	scoped_free char *here = getcwd(NULL, 0);

	if (!here)
		return error_errno(err, "cannot find the current directory");
	free(*path);
	*path = pathname_join(here, value);
	return 0;
}

int log_option_audit(void *context, const char *value, struct error *err)
{
	return log_option_path(&((struct run_settings *)context)->audit, value, err);
}

int log_option_name(void *context, const char *value, struct error *err)
{
	if (place_check_name(value, err) < 0)
		return error_prefix(err, "--name");
	((struct run_settings *)context)->name = value;
	return 0;
}

int log_option_label(void *context, const char *value, struct error *err)
{
	struct strings *labels = &((struct run_settings *)context)->labels;
	size_t key_len = strcspn(value, "=");

	if (key_len == 0 || !value[key_len])
		return error_set(err, "--label '%s': write KEY=VALUE", value);
	if (labels->count == LABELS_MAX || strlen(value) > LABEL_MAX_LEN)
		return error_set(err, "--label: give at most %d, of %d bytes each", LABELS_MAX,
				 LABEL_MAX_LEN);
	strings_assign(labels, xstrdup(value));
	return 0;
}

int log_option_quiet(void *context, const char *value, struct error *err)
{
	(void)value;
	(void)err;
	((struct run_settings *)context)->quiet = true;
	return 0;
}
