/* Which kernel a guest gets when none is named. */
#include <fcntl.h>

#include "launch/kvm/boot/kernel.h"
#include "lib/base/io.h"
#include "lib/base/pathname.h"
#include "tests/unit/core/check.h"

static void assert_chosen(const char *directory, const char *running, const char *expected)
{
	struct error err;
	scoped_free char *found = kernel_find(directory, running, &err);

	assert_non_null(found);
	assert_string_equal(pathname_last(found), expected);
}

static void the_running_kernel_is_chosen_or_else_the_newest(UNUSED_STATE)
{
	static const char *const files[] = { "vmlinuz-6.1.0-9-amd64", "vmlinuz-6.1.0-10-amd64",
					     "vmlinuz-7-rescue-0", "vmlinuz.old", "config-8.0" };
	char path[] = "/tmp/exeat-boot-XXXXXX";
	scoped_fd int directory = open(mkdtemp(path), O_PATH | O_CLOEXEC);
	struct error err;

	assert_null(kernel_find(path, "6.1.0-9-amd64", &err));
	assert_non_null(strstr(err.text, "--kernel FILE"));
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		assert_int_equal(create_file(directory, files[i], 0644, SLICE("")), 0);
	assert_int_equal(symlinkat("gone", directory, "vmlinuz-9.0"), 0);
	assert_chosen(path, "6.1.0-9-amd64", files[0]);
	assert_chosen(path, "5.15.0", files[1]);
	assert_chosen(path, "9.0", files[1]);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		unlinkat(directory, files[i], 0);
	assert_chosen(path, "5.15.0", "vmlinuz-9.0");
	unlinkat(directory, "vmlinuz-9.0", 0);
	assert_int_equal(rmdir(path), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_running_kernel_is_chosen_or_else_the_newest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
