libexeat_a_SOURCES += launch/kvm/machine.h
