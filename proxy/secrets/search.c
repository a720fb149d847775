#include "proxy/secrets/search.h"

#include "proxy/secrets/holdback.h"

void search_aside(struct search *search, struct buffer *text)
{
	for (size_t i = 0; text->len && i < search->keyring->count; i++) {
		struct spellings *const *past = search->keyring->leases[i].past;

		for (size_t age = 0; lease_is_among(search->leases, i) && age < VALUES_REMEMBERED;
		     age++)
			if (past[age] &&
			    spellings_mask(past[age], text->storage + text->start, text->len))
				search->found |= UINT64_C(1) << i;
	}
}

size_t search_settle(struct search *search, enum text_state state)
{
	struct buffer *pending = &search->pending;

	search_aside(search, pending);
	if (state == TEXT_ENDED)
		return pending->len;
	return pending->len - holdback(search->keyring, search->leases, buffer_slice(pending),
				       state == TEXT_SILENT);
}

void search_free(struct search *search)
{
	buffer_free(&search->pending);
}
