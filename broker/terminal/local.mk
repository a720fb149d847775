libexeat_a_SOURCES += \
	broker/terminal/device.c broker/terminal/device.h \
	broker/terminal/prompt.c broker/terminal/prompt.h \
	broker/terminal/prompter.c broker/terminal/prompter.h \
	broker/terminal/relay.c broker/terminal/relay.h \
	broker/terminal/standstill.c broker/terminal/standstill.h \
	broker/terminal/suspend.c broker/terminal/suspend.h \
	broker/terminal/terminal.c broker/terminal/terminal.h
