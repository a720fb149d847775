#define OPENSSL_SUPPRESS_DEPRECATED

#include "broker/trust/certificate.h"

#include <openssl/asn1.h>
#include <openssl/md5.h>
#include <openssl/sha.h>

#include "lib/base/alloc.h"
#include "lib/base/cursor.h"
#include "lib/base/encoding.h"

#define PEM_BEGIN SLICE("-----BEGIN CERTIFICATE-----")
#define PEM_END SLICE("-----END CERTIFICATE-----")

#define DER_LONG_FORM 0x80
#define DER_VERSION_TAG 0xa0
#define CANONICAL_STRING_TYPES (B_ASN1_DIRECTORYSTRING | B_ASN1_IA5STRING | B_ASN1_VISIBLESTRING)

struct element {
	uint64_t tag;
	struct slice whole, contents;
};

static bool der_take(struct slice *in, struct element *element)
{
	struct slice start = *in;
	uint64_t len;

	if (!cursor_number(in, 1, &element->tag) || !cursor_number(in, 1, &len) ||
	    (len >= DER_LONG_FORM && !cursor_number(in, len - DER_LONG_FORM, &len)) ||
	    !cursor_take(in, len, &element->contents))
		return false;
	element->whole = slice_head(start, start.len - in->len);
	return true;
}

/* Makes the buffer's contents those of an element. */
static void der_wrap(struct buffer *buffer, int tag)
{
	struct buffer wrapped = { 0 };
	int constructed = tag == V_ASN1_SEQUENCE || tag == V_ASN1_SET, len = (int)buffer->len;
	size_t head_len = (size_t)(ASN1_object_size(constructed, len, tag) - len);
	unsigned char *head = (unsigned char *)buffer_reserve(&wrapped, head_len);

	ASN1_put_object(&head, constructed, len, tag, V_ASN1_UNIVERSAL);
	buffer_commit(&wrapped, head_len);
	buffer_add(&wrapped, buffer_slice(buffer));
	buffer_free(buffer);
	*buffer = wrapped;
}

static bool is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

bool certificate_take_pem(struct slice *rest, struct slice *block)
{
	const char *begin = slice_find(*rest, PEM_BEGIN), *end;

	if (!begin)
		return false;
	*rest = slice_skip(*rest, (size_t)(begin - rest->at));
	end = slice_find(*rest, PEM_END);
	return end && cursor_take(rest, (size_t)(end - begin) + PEM_END.len, block);
}

static bool decode(struct slice block, struct certificate *certificate)
{
	struct element outer, body, serial, issuer, subject, skipped;
	scoped_buffer struct buffer digits = { 0 };
	struct slice in;

	for (size_t i = PEM_BEGIN.len; i + PEM_END.len < block.len; i++)
		if (!is_space(block.at[i]))
			buffer_add_byte(&digits, block.at[i]);
	if (!base64_decode(buffer_slice(&digits), &certificate->der))
		return false;
	in = buffer_slice(&certificate->der);
	if (!der_take(&in, &outer) || !der_take(&outer.contents, &body))
		return false;
	in = body.contents;
	/* RFC 5280, 4.1: [version,] serial, algorithm, issuer, validity, subject. */
	if (!der_take(&in, &serial) || (serial.tag == DER_VERSION_TAG && !der_take(&in, &serial)) ||
	    !der_take(&in, &skipped) || !der_take(&in, &issuer) || !der_take(&in, &skipped) ||
	    !der_take(&in, &subject))
		return false;
	certificate->serial = serial.whole;
	certificate->issuer = issuer.whole;
	certificate->subject = subject.whole;
	return true;
}

bool certificate_is_sound(struct slice block)
{
	struct certificate certificate = { 0 };
	bool sound = decode(block, &certificate);

	buffer_free(&certificate.der);
	return sound;
}

void certificates_parse(struct certificates *list, struct slice pem)
{
	for (struct slice block; certificate_take_pem(&pem, &block);) {
		list->items = xgrow(list->items, list->count, sizeof(*list->items));
		if (decode(block, &list->items[list->count]))
			list->count++;
		else
			buffer_free(&list->items[list->count].der);
	}
}

void certificates_free(struct certificates *list)
{
	for (size_t i = 0; i < list->count; i++)
		buffer_free(&list->items[i].der);
	free(list->items);
	*list = (struct certificates){ 0 };
}

/* Text becomes UTF-8 in lower case, trimmed, with single spaces. Other values stay as they are. */
static void add_canonical_value(const struct element *value, struct buffer *out)
{
	ASN1_STRING string = { .length = (int)value->contents.len,
			       .type = (int)value->tag,
			       .data = (unsigned char *)value->contents.at };
	scoped_buffer struct buffer text = { 0 };
	unsigned char *utf8 = NULL;
	int len = ASN1_tag2bit(string.type) & CANONICAL_STRING_TYPES
			  ? ASN1_STRING_to_UTF8(&utf8, &string)
			  : -1;

	for (int i = 0; i < len; i++) {
		if (is_space((char)utf8[i]))
			continue;
		if (text.len && is_space((char)utf8[i - 1]))
			buffer_add_byte(&text, ' ');
		buffer_add_byte(&text, ascii_lower((char)utf8[i]));
	}
	OPENSSL_free(utf8);
	der_wrap(&text, V_ASN1_UTF8STRING);
	buffer_add(out, len < 0 ? value->whole : buffer_slice(&text));
}

static void add_canonical_set(struct slice attributes, struct buffer *out)
{
	scoped_buffer struct buffer set = { 0 };
	struct element attribute, type, value;

	while (der_take(&attributes, &attribute) && der_take(&attribute.contents, &type) &&
	       der_take(&attribute.contents, &value)) {
		scoped_buffer struct buffer pair = { 0 };

		buffer_add(&pair, type.whole);
		add_canonical_value(&value, &pair);
		der_wrap(&pair, V_ASN1_SEQUENCE);
		buffer_add(&set, buffer_slice(&pair));
	}
	der_wrap(&set, V_ASN1_SET);
	buffer_add(out, buffer_slice(&set));
}

uint32_t certificate_subject_hash(const struct certificate *certificate)
{
	scoped_buffer struct buffer canonical = { 0 };
	struct slice in = certificate->subject;
	struct element name, set;
	char sum[SHA1_LEN];
	uint32_t hash = 0;

	if (der_take(&in, &name))
		while (der_take(&name.contents, &set))
			add_canonical_set(set.contents, &canonical);
	checksum_sha1(buffer_slice(&canonical), SLICE(""), sum);
	for (size_t i = sizeof(hash); i-- > 0;)
		hash = hash << 8 | (uint8_t)sum[i];
	return hash;
}

void checksum_sha1(struct slice first, struct slice second, char out[SHA1_LEN])
{
	SHA_CTX state;

	SHA1_Init(&state);
	SHA1_Update(&state, first.at, first.len);
	SHA1_Update(&state, second.at, second.len);
	SHA1_Final((unsigned char *)out, &state);
}

void checksum_md5(struct slice bytes, char out[MD5_LEN])
{
	MD5_CTX state;

	MD5_Init(&state);
	MD5_Update(&state, bytes.at, bytes.len);
	MD5_Final((unsigned char *)out, &state);
}
