SECRETS_TESTS = \
	tests/unit/secrets/test_keys \
	tests/unit/secrets/test_lease
check_PROGRAMS += $(SECRETS_TESTS)
TESTS += $(SECRETS_TESTS)

tests_unit_secrets_test_keys_SOURCES = tests/unit/secrets/test_keys.c $(POLICY_FIXTURE)
tests_unit_secrets_test_keys_LDADD = $(UNIT_LIBS)

tests_unit_secrets_test_lease_SOURCES = tests/unit/secrets/test_lease.c $(POLICY_FIXTURE)
tests_unit_secrets_test_lease_LDADD = $(UNIT_LIBS)
