if HAVE_KVM
check_PROGRAMS += tests/unit/guest/test_kernel tests/unit/guest/test_line
TESTS += tests/unit/guest/test_kernel tests/unit/guest/test_line
tests_unit_guest_test_kernel_LDADD = $(UNIT_LIBS)
tests_unit_guest_test_line_LDADD = $(UNIT_LIBS)
endif
