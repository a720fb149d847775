if HAVE_CMOCKA
UNIT_LIBS = libexeat.a $(DEPS_LIBS) $(CMOCKA_LIBS)
include tests/unit/local.mk
include tests/unit/policy/local.mk
endif
