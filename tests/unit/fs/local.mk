check_PROGRAMS += tests/unit/fs/test_server
TESTS += tests/unit/fs/test_server
tests_unit_fs_test_server_SOURCES = tests/unit/fs/test_server.c \
	tests/unit/fs/scene.c tests/unit/fs/scene.h
tests_unit_fs_test_server_LDADD = $(UNIT_LIBS)
