check_PROGRAMS += tests/unit/tap/test_dhcp
TESTS += tests/unit/tap/test_dhcp
tests_unit_tap_test_dhcp_LDADD = $(UNIT_LIBS)
EXTRA_DIST += tests/unit/tap/dhcp_requests.h
