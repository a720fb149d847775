#include "broker/trust/trust.h"

#include <fcntl.h>

#include "launch/environment.h"
#include "lib/base/io.h"

#define BUNDLE_MAX ((size_t)4 << 20)
#define BUNDLE VIEW_OWN_DIRECTORY "/ca-bundle.pem"
#define EXTRAS VIEW_OWN_DIRECTORY "/ca-extra.pem"
#define PEM_BEGIN SLICE("-----BEGIN CERTIFICATE-----")
#define PEM_END SLICE("-----END CERTIFICATE-----")

static const char *const system_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
};

/* For the runtimes that bring a bundle of their own. */
static const char *const bundle_variables[] = {
	"SSL_CERT_FILE",      "CURL_CA_BUNDLE",
	"REQUESTS_CA_BUNDLE", "PIP_CERT",
	"GIT_SSL_CAINFO",     "AWS_CA_BUNDLE",
	"CARGO_HTTP_CAINFO",  "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
	"NIX_SSL_CERT_FILE",
};

/* Copies certificates alone: the file may hold a private key too, and the workload sees the copy.
 */
static int add_certificates(const char *path, struct buffer *roots, struct error *err)
{
	scoped_buffer struct buffer contents = { .sensitive = true };
	size_t before = roots->len;
	const char *begin, *end;
	struct slice rest;

	if (read_file(AT_FDCWD, path, BUNDLE_MAX, &contents) < 0)
		return error_errno(err, "cannot read %s", path);
	rest = buffer_slice(&contents);
	while ((begin = slice_find(rest, PEM_BEGIN))) {
		rest = slice_skip(rest, (size_t)(begin - rest.at));
		end = slice_find(rest, PEM_END);
		if (!end)
			break;
		buffer_add(roots, slice_head(rest, (size_t)(end - begin) + PEM_END.len));
		buffer_add_byte(roots, '\n');
		rest = slice_skip(rest, (size_t)(end - begin));
	}
	if (roots->len == before)
		return error_set(err, "%s holds no certificate in PEM form", path);
	return 0;
}

int trust_load(struct trust *trust, const struct policy *policy, bool inspects, struct error *err)
{
	if (!inspects && policy->network.ca_files.count == 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(system_bundles) && trust->roots.len == 0; i++)
		if (read_file(AT_FDCWD, system_bundles[i], BUNDLE_MAX, &trust->roots) < 0 &&
		    errno != ENOENT)
			return error_errno(err, "cannot read %s", system_bundles[i]);
	buffer_add_byte(&trust->roots, '\n');
	trust->system_len = trust->roots.len;
	strings_each(path, &policy->network.ca_files)
		if (add_certificates(*path, &trust->roots, err) < 0)
			return error_prefix(err, "network.upstream.ca");
	return 0;
}

int trust_furnish(const struct trust *trust, struct slice own_ca, struct view *view,
		  struct strings *environment, struct error *err)
{
	scoped_buffer struct buffer bundle = { 0 };
	scoped_trail struct trail trail = { 0 };

	(void)err;
	if (trust->roots.len == 0)
		return 0;
	buffer_add(&bundle, buffer_slice(&trust->roots));
	buffer_add(&bundle, own_ca);
	view_add_file(view, BUNDLE, buffer_slice(&bundle));
	view_add_file(view, EXTRAS, slice_skip(buffer_slice(&bundle), trust->system_len));
	for (size_t i = 0; i < ARRAY_SIZE(system_bundles); i++) {
		trail_follow(system_bundles[i], &trail);
		if (trail.exists)
			view_replace(view, trail.end, buffer_slice(&bundle));
	}
	for (size_t i = 0; i < ARRAY_SIZE(bundle_variables); i++)
		environment_set(environment, bundle_variables[i], BUNDLE);
	environment_set(environment, "NODE_EXTRA_CA_CERTS", EXTRAS);
	return 0;
}

void trust_free(struct trust *trust)
{
	buffer_free(&trust->roots);
}
