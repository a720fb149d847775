check_PROGRAMS += tests/unit/limits/test_hierarchy
TESTS += tests/unit/limits/test_hierarchy
tests_unit_limits_test_hierarchy_SOURCES = tests/unit/limits/test_hierarchy.c
tests_unit_limits_test_hierarchy_LDADD = $(UNIT_LIBS)
