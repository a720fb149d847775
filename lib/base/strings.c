#include "lib/base/strings.h"

#include "lib/base/alloc.h"
#include "lib/base/cursor.h"

void strings_adopt(struct strings *list, char *text)
{
	if (!list->items)
		list->items = xgrow(NULL, 0, sizeof(char *));
	list->items[list->count++] = text;
	list->items = xgrow(list->items, list->count, sizeof(char *));
}

void strings_add(struct strings *list, const char *text)
{
	strings_adopt(list, xstrdup(text));
}

void strings_add_once(struct strings *list, const char *text)
{
	if (!strings_contain(list, text))
		strings_add(list, text);
}

static int compare_items(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *list)
{
	if (list->count)
		qsort(list->items, list->count, sizeof(char *), compare_items);
}

void strings_assign(struct strings *list, char *assignment)
{
	size_t len = strcspn(assignment, "=") + 1;

	for (size_t i = 0; i < list->count; i++) {
		if (strncmp(list->items[i], assignment, len) == 0) {
			free(list->items[i]);
			list->items[i] = assignment;
			return;
		}
	}
	strings_adopt(list, assignment);
}

bool strings_contain(const struct strings *list, const char *text)
{
	strings_each(item, list)
		if (strcmp(*item, text) == 0)
			return true;
	return false;
}

void strings_free(struct strings *list)
{
	strings_each(item, list)
		free(*item);
	free(list->items);
	*list = (struct strings){ 0 };
}

void strings_encode(const struct strings *list, struct buffer *out)
{
	buffer_add_number(out, sizeof(uint32_t), list->count);
	strings_each(text, list)
		buffer_add_block(out, sizeof(uint32_t), slice_of(*text));
}

bool strings_decode(struct slice *in, struct strings *list)
{
	struct slice text;
	uint64_t count;

	if (!cursor_number(in, sizeof(uint32_t), &count))
		return false;
	while (list->count < count && cursor_block(in, sizeof(uint32_t), &text))
		strings_adopt(list, slice_dup(text));
	return list->count == count;
}
