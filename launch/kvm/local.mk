libexeat_a_SOURCES += launch/kvm/machine.h
include launch/kvm/fs/local.mk
