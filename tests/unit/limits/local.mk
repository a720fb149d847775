LIMITS_TESTS = \
	tests/unit/limits/test_ceilings \
	tests/unit/limits/test_hierarchy
check_PROGRAMS += $(LIMITS_TESTS)
TESTS += $(LIMITS_TESTS)

tests_unit_limits_test_ceilings_LDADD = $(UNIT_LIBS)
tests_unit_limits_test_hierarchy_LDADD = $(UNIT_LIBS)
