#include "broker/secrets/source.h"

static int fetch(const struct secret_source *from, struct secret *value, struct error *err)
{
	const char *text = getenv(from->location);

	if (!text)
		return error_set(err, "the variable %s is not set; export it first",
				 from->location);
	secret_set(value, slice_of(text));
	return 0;
}

const struct source source_env = { .fetch = fetch };
