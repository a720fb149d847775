# With FUZZ_ENGINE=-fsanitize=fuzzer, libFuzzer's main() is linked in place of the driver's.
AM_CFLAGS += $(FUZZ_ENGINE:%=%-no-link)
check_LIBRARIES = tests/fuzz/libdriver.a
tests_fuzz_libdriver_a_SOURCES = tests/fuzz/driver.c tests/fuzz/fuzz.h
FUZZ_LIBS = $(FUZZ_ENGINE) tests/fuzz/libdriver.a libexeat.a $(DEPS_LIBS)
check_PROGRAMS += $(FUZZ_TARGETS)
TESTS += $(FUZZ_TARGETS)

FUZZ_TARGETS = tests/fuzz/dns
tests_fuzz_dns_LDADD = $(FUZZ_LIBS)
FUZZ_TARGETS += tests/fuzz/dhcp
tests_fuzz_dhcp_LDADD = $(FUZZ_LIBS)

FUZZ_TARGETS += tests/fuzz/file_server
tests_fuzz_file_server_SOURCES = tests/fuzz/file_server.c \
	tests/unit/fs/scene.c tests/unit/fs/scene.h
tests_fuzz_file_server_LDADD = $(FUZZ_LIBS)

FUZZ_TARGETS += tests/fuzz/proxy_opening
tests_fuzz_proxy_opening_LDADD = $(FUZZ_LIBS)

if HAVE_KVM
FUZZ_TARGETS += tests/fuzz/board tests/fuzz/virtqueue
tests_fuzz_board_SOURCES = tests/fuzz/board.c tests/unit/kvm/rig.c
tests_fuzz_board_LDADD = $(FUZZ_LIBS)
tests_fuzz_virtqueue_LDADD = $(FUZZ_LIBS)
FUZZ_TARGETS += tests/fuzz/line
tests_fuzz_line_LDADD = $(FUZZ_LIBS)
endif
