/*
 * OpenSSL 3.0 takes most of a tenth of a second to load a system's bundle, nearly all of it spent
 * on public keys, and its lazy alternative needs a directory that a confined process cannot open.
 * So we read only each certificate's subject, and decode the rest when a chain asks for it.
 */
#include "proxy/tls/roots.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include "lib/base/alloc.h"

/* In a TBSCertificate, after the optional version: serial, algorithm, issuer and validity. */
#define FIELDS_BEFORE_SUBJECT 4

struct root {
	unsigned long subject_hash;
	unsigned char *der;
	long len;
};

struct roots {
	struct slice unread;
	struct root *items;
	size_t count;
};

/* Moves into the next DER element, or past it. Returns its class, or -1. */
static int der_step(const unsigned char **at, const unsigned char *end, bool enter)
{
	int tag, class;
	long len;

	if (ASN1_get_object(at, &len, &tag, &class, end - *at) & 0x80)
		return -1;
	*at += enter ? 0 : len;
	return class;
}

static bool hash_subject(struct root *root)
{
	const unsigned char *at = root->der, *end = at + root->len;
	X509_NAME *subject;
	int hashed = 0;

	for (int depth = 0; depth < 2; depth++)
		if (der_step(&at, end, true) < 0)
			return false;
	for (int skipped = 0; skipped < FIELDS_BEFORE_SUBJECT;) {
		int class = der_step(&at, end, false);

		if (class < 0)
			return false;
		skipped += class == V_ASN1_UNIVERSAL;
	}
	subject = d2i_X509_NAME(NULL, &at, end - at);
	if (subject)
		root->subject_hash = X509_NAME_hash_ex(subject, NULL, NULL, &hashed);
	X509_NAME_free(subject);
	return hashed;
}

static void read_subjects(struct roots *roots)
{
	BIO *text = xcheck(BIO_new_mem_buf(roots->unread.at, (int)roots->unread.len));

	/* A damaged block is passed over, so that it does not take the later ones with it. */
	while (!BIO_eof(text)) {
		struct root root = { 0 };
		char *label = NULL, *headers = NULL;

		if (PEM_read_bio(text, &label, &headers, &root.der, &root.len) &&
		    strcmp(label, PEM_STRING_X509) == 0 && hash_subject(&root)) {
			roots->items = xgrow(roots->items, roots->count, sizeof(root));
			roots->items[roots->count++] = root;
		} else {
			OPENSSL_free(root.der);
		}
		OPENSSL_free(label);
		OPENSSL_free(headers);
	}
	BIO_free(text);
	roots->unread.len = 0;
}

static int find_by_subject(X509_LOOKUP *lookup, X509_LOOKUP_TYPE type, const X509_NAME *name,
			   X509_OBJECT *result)
{
	struct roots *roots = X509_LOOKUP_get_method_data(lookup);
	X509_STORE *store = X509_LOOKUP_get_store(lookup);
	unsigned long hash = X509_NAME_hash_ex(name, NULL, NULL, NULL);
	X509_OBJECT *stored;
	X509 *found;

	ERR_set_mark();
	if (roots->unread.len)
		read_subjects(roots);
	for (size_t i = 0; type == X509_LU_X509 && i < roots->count; i++) {
		const unsigned char *der = roots->items[i].der;

		if (roots->items[i].subject_hash != hash)
			continue;
		found = d2i_X509(NULL, &der, roots->items[i].len);
		if (found)
			X509_STORE_add_cert(store, found);
		X509_free(found);
	}
	ERR_pop_to_mark();
	stored = X509_OBJECT_retrieve_by_subject(X509_STORE_get0_objects(store), type, name);
	found = stored ? X509_OBJECT_get0_X509(stored) : NULL;
	if (!found || !X509_OBJECT_set1_X509(result, found))
		return 0;
	/* The caller takes a reference of its own, and never releases the one just made. */
	X509_free(found);
	return 1;
}

static void release(X509_LOOKUP *lookup)
{
	struct roots *roots = X509_LOOKUP_get_method_data(lookup);

	for (size_t i = 0; i < roots->count; i++)
		OPENSSL_free(roots->items[i].der);
	free(roots->items);
	free(roots);
}

void roots_trust(X509_STORE *store, struct slice pem)
{
	static X509_LOOKUP_METHOD *method;
	struct roots *roots = xalloc(sizeof(*roots));

	if (!method) {
		method = xcheck(X509_LOOKUP_meth_new("bundle in memory"));
		X509_LOOKUP_meth_set_get_by_subject(method, find_by_subject);
		X509_LOOKUP_meth_set_free(method, release);
	}
	roots->unread = pem;
	X509_LOOKUP_set_method_data(xcheck(X509_STORE_add_lookup(store, method)), roots);
	/* Whatever the user named is trusted, even if it is not self-signed. */
	X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
}
