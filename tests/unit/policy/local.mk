POLICY_TESTS = \
	tests/unit/policy/test_ceilings \
	tests/unit/policy/test_crowd \
	tests/unit/policy/test_host \
	tests/unit/policy/test_judge \
	tests/unit/policy/test_load \
	tests/unit/policy/test_model \
	tests/unit/policy/test_path \
	tests/unit/policy/test_rule \
	tests/unit/policy/test_special \
	tests/unit/policy/test_terms \
	tests/unit/policy/test_values
check_PROGRAMS += $(POLICY_TESTS)
TESTS += $(POLICY_TESTS)

POLICY_FIXTURE = tests/unit/policy/fixture.c tests/unit/policy/fixture.h

tests_unit_policy_test_ceilings_SOURCES = tests/unit/policy/test_ceilings.c $(POLICY_FIXTURE)
tests_unit_policy_test_ceilings_LDADD = $(UNIT_LIBS)

tests_unit_policy_test_crowd_SOURCES = tests/unit/policy/test_crowd.c $(POLICY_FIXTURE)
tests_unit_policy_test_crowd_LDADD = $(UNIT_LIBS)

tests_unit_policy_test_host_SOURCES = tests/unit/policy/test_host.c $(POLICY_FIXTURE)
tests_unit_policy_test_host_LDADD = $(UNIT_LIBS)

tests_unit_policy_test_judge_SOURCES = tests/unit/policy/test_judge.c $(POLICY_FIXTURE)
tests_unit_policy_test_judge_LDADD = $(UNIT_LIBS)

tests_unit_policy_test_load_SOURCES = tests/unit/policy/test_load.c $(POLICY_FIXTURE)
tests_unit_policy_test_load_LDADD = $(UNIT_LIBS)

tests_unit_policy_test_model_SOURCES = tests/unit/policy/test_model.c $(POLICY_FIXTURE)
tests_unit_policy_test_model_LDADD = $(UNIT_LIBS)

tests_unit_policy_test_path_SOURCES = tests/unit/policy/test_path.c $(POLICY_FIXTURE)
tests_unit_policy_test_path_LDADD = $(UNIT_LIBS)

tests_unit_policy_test_rule_SOURCES = tests/unit/policy/test_rule.c $(POLICY_FIXTURE)
tests_unit_policy_test_rule_LDADD = $(UNIT_LIBS)

tests_unit_policy_test_special_SOURCES = tests/unit/policy/test_special.c $(POLICY_FIXTURE)
tests_unit_policy_test_special_LDADD = $(UNIT_LIBS)

tests_unit_policy_test_terms_SOURCES = tests/unit/policy/test_terms.c $(POLICY_FIXTURE)
tests_unit_policy_test_terms_LDADD = $(UNIT_LIBS)

tests_unit_policy_test_values_SOURCES = tests/unit/policy/test_values.c $(POLICY_FIXTURE)
tests_unit_policy_test_values_LDADD = $(UNIT_LIBS)
