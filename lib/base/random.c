#include "lib/base/random.h"

#include <stdint.h>
#include <string.h>
#include <sys/random.h>

#include "lib/base/report.h"

void random_bytes(void *out, size_t len)
{
	for (size_t filled = 0; filled < len;) {
		ssize_t got = getrandom((char *)out + filled, len - filled, 0);

		if (got < 0 && errno != EINTR)
			fatal("cannot get random bytes: %s", strerror(errno));
		filled += got < 0 ? 0 : (size_t)got;
	}
}

void random_text(char *out, size_t len, const char *alphabet)
{
	size_t size = strlen(alphabet);

	while (len) {
		uint8_t bytes[64];

		random_bytes(bytes, sizeof(bytes));
		for (size_t i = 0; i < sizeof(bytes) && len; i++)
			if (bytes[i] < 256 - 256 % size)
				out[--len] = alphabet[bytes[i] % size];
	}
}
