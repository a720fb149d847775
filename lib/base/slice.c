#include "lib/base/slice.h"

#include "lib/base/alloc.h"

bool slice_equal_nocase(struct slice a, struct slice b)
{
	if (a.len != b.len)
		return false;
	for (size_t i = 0; i < a.len; i++)
		if (ascii_lower(a.at[i]) != ascii_lower(b.at[i]))
			return false;
	return true;
}

const char *slice_find(struct slice text, struct slice needle)
{
	return text.len && needle.len ? memmem(text.at, text.len, needle.at, needle.len) : NULL;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

struct slice slice_trim(struct slice text)
{
	while (text.len && is_blank(text.at[0]))
		text = slice_skip(text, 1);
	while (text.len && is_blank(text.at[text.len - 1]))
		text.len--;
	return text;
}

bool slice_cut(struct slice *rest, char separator, struct slice *head)
{
	const char *found = rest->len ? memchr(rest->at, separator, rest->len) : NULL;

	*head = found ? slice_head(*rest, (size_t)(found - rest->at)) : *rest;
	*rest = slice_skip(*rest, head->len + 1);
	return found != NULL;
}

bool slice_to_number(struct slice text, uint64_t max, uint64_t *number)
{
	uint64_t value = 0;

	for (size_t i = 0; i < text.len; i++) {
		unsigned int digit = (unsigned int)(text.at[i] - '0');

		if (digit > 9 || digit > max || value > (max - digit) / 10)
			return false;
		value = value * 10 + digit;
	}
	if (text.len)
		*number = value;
	return text.len > 0;
}

char *slice_dup(struct slice text)
{
	char *copy = xalloc(text.len + 1);

	if (text.len)
		memcpy(copy, text.at, text.len);
	return copy;
}
