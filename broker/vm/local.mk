libexeat_a_SOURCES += broker/vm/vm.h

if HAVE_KVM
libexeat_a_SOURCES += broker/vm/fit.c broker/vm/fit.h broker/vm/vm.c
else
libexeat_a_SOURCES += broker/vm/absent.c
endif
