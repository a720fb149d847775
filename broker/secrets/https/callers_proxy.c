#include "broker/secrets/https/callers_proxy.h"

#include "lib/base/encoding.h"
#include "lib/policy/host_pattern.h"
#include "lib/policy/ports.h"

static struct slice either_variable(const char *first, const char *second)
{
	struct slice value = slice_of(getenv(first));

	return value.len ? value : slice_of(getenv(second));
}

/* As curl reads an entry: a name covers those below it, and an address may be a subnet. */
static bool exempts(struct slice entry, const struct host *host)
{
	struct slice name = slice_of(host->text);
	struct host_pattern subnet;
	struct host storage;
	struct error ignored;

	if (slice_equal(entry, SLICE("*")))
		return true;
	if (host->is_address)
		return entry.len && host_pattern_parse(entry, &storage, &subnet, &ignored) == 0 &&
		       subnet.kind == HOST_SUBNET &&
		       subnet_contains(&subnet.subnet, &host->address);
	entry = slice_skip(entry, slice_starts(entry, SLICE("*")));
	entry = slice_skip(entry, slice_starts(entry, SLICE(".")));
	if (entry.len < name.len && name.at[name.len - entry.len - 1] == '.')
		name = slice_skip(name, name.len - entry.len);
	return slice_equal_nocase(name, entry);
}

int callers_proxy_choose(const struct url *url, struct callers_proxy *proxy, struct error *err)
{
	struct slice text = either_variable("https_proxy", "HTTPS_PROXY"), entry, authority;
	const char *at;

	if (text.len == 0 || url_is_loopback(url))
		return 0;
	for (struct slice rest = either_variable("no_proxy", "NO_PROXY"); rest.len;) {
		slice_cut(&rest, ',', &entry);
		if (exempts(slice_trim(entry), &url->host))
			return 0;
	}
	*proxy = (struct callers_proxy){ .port = PORT_HTTP };
	text = slice_skip(text, slice_starts(text, SLICE("http://")) ? strlen("http://") : 0);
	slice_cut(&text, '/', &authority);
	at = memrchr(authority.at, '@', authority.len);
	if (at) {
		proxy->credentials = slice_head(authority, (size_t)(at - authority.at));
		authority = slice_skip(authority, proxy->credentials.len + 1);
	}
	if (text.len || !host_parse_authority(authority, &proxy->host, &proxy->port))
		return error_set(err, "HTTPS_PROXY is not a proxy that exeat can use; "
				      "write http://[USER:PASSWORD@]HOST:PORT");
	return 1;
}

void callers_proxy_add_request(const struct callers_proxy *proxy, const struct url *url,
			       struct buffer *out)
{
	scoped_buffer struct buffer target = { 0 }, plain = { .sensitive = true };

	buffer_format(&target, strchr(url->host.text, ':') ? "[%s]:%u" : "%s:%u", url->host.text,
		      url->port);
	buffer_format(out, "CONNECT %1$s HTTP/1.1\r\nHost: %1$s\r\n", buffer_text(&target));
	percent_decode(proxy->credentials, &plain);
	if (plain.len) {
		buffer_add_text(out, "Proxy-Authorization: Basic ");
		base64_encode(buffer_slice(&plain), out);
		buffer_add_text(out, "\r\n");
	}
	buffer_add_text(out, "\r\n");
}
