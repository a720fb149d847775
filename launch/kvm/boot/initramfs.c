/* The format is the "newc" of the kernel's Documentation/driver-api/early-userspace. */
#include "launch/kvm/boot/initramfs.h"

#include <sys/stat.h>

#include "launch/kvm/boot/modules.h"
#include "lib/base/alloc.h"
#include "lib/base/pathname.h"

#define ALIGNMENT 4
#define CONSOLE_MAJOR 5
#define CONSOLE_MINOR 1

static void pad(struct buffer *out)
{
	while (out->len % ALIGNMENT)
		buffer_add_byte(out, '\0');
}

static void add_entry(struct buffer *out, const char *name, mode_t mode, struct slice contents)
{
	enum {
		MODE = 1,
		LINKS = 4,
		SIZE = 6,
		MAJOR = 9,
		MINOR,
		NAME_SIZE,
		CHECKSUM,
		FIELDS
	};
	const size_t fields[FIELDS] = { [MODE] = mode,
					[LINKS] = 1,
					[SIZE] = contents.len,
					[MAJOR] = S_ISCHR(mode) ? CONSOLE_MAJOR : 0,
					[MINOR] = S_ISCHR(mode) ? CONSOLE_MINOR : 0,
					[NAME_SIZE] = strlen(name) + 1 };

	buffer_add_text(out, "070701");
	for (size_t i = 0; i < FIELDS; i++)
		buffer_format(out, "%08zx", fields[i]);
	buffer_add(out, (struct slice){ name, fields[NAME_SIZE] });
	pad(out);
	buffer_add(out, contents);
	pad(out);
}

int initramfs_make(struct slice init, const struct strings *modules, struct buffer *out,
		   struct error *err)
{
	add_entry(out, "dev", S_IFDIR | 0755, SLICE(""));
	add_entry(out, "dev/console", S_IFCHR | 0600, SLICE(""));
	add_entry(out, "init", S_IFREG | 0755, init);
	add_entry(out, INITRAMFS_MODULES, S_IFDIR | 0755, SLICE(""));
	for (size_t i = 0; i < modules->count; i++) {
		const char *file = pathname_last(modules->items[i]);
		scoped_free char *name =
			xformat(INITRAMFS_MODULES "/%02zu-%.*s", i, (int)strcspn(file, "."), file);
		scoped_buffer struct buffer module = { 0 };

		if (modules_read(modules->items[i], &module, err) < 0)
			return -1;
		add_entry(out, name, S_IFREG | 0600, buffer_slice(&module));
	}
	add_entry(out, "TRAILER!!!", 0, SLICE(""));
	return 0;
}
