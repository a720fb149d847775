#include "lib/base/secret.h"

#include <sys/mman.h>

#include "lib/base/report.h"

void secret_alloc(struct secret *secret, size_t len)
{
	static bool warned;
	char *bytes =
		mmap(NULL, len + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (bytes == MAP_FAILED || madvise(bytes, len + 1, MADV_WIPEONFORK) < 0 ||
	    madvise(bytes, len + 1, MADV_DONTDUMP) < 0)
		fatal("cannot set memory aside for a secret: %s", strerror(errno));
	if (mlock2(bytes, len + 1, MLOCK_ONFAULT) < 0 && !warned) {
		warned = true;
		report("warning: cannot keep secrets out of swap: %s; raise `ulimit -l`",
		       strerror(errno));
	}
	secret_free(secret);
	*secret = (struct secret){ bytes, len };
}

void secret_set(struct secret *secret, struct slice value)
{
	struct secret copy = { 0 };

	secret_alloc(&copy, value.len);
	if (value.len)
		memcpy(copy.bytes, value.at, value.len);
	secret_free(secret);
	*secret = copy;
}

void secret_free(struct secret *secret)
{
	if (secret->bytes) {
		explicit_bzero(secret->bytes, secret->len);
		munmap(secret->bytes, secret->len + 1);
	}
	*secret = (struct secret){ 0 };
}
