/* ACPI tables (version 6.0) for a "hardware-reduced" machine: no PIC, PIT, RTC or SCI to probe. */
#pragma once

#include "lib/base/buffer.h"

/* Fills an empty buffer with what belongs at ACPI_AT. The root pointer comes first. */
void acpi_write(struct buffer *out, unsigned int cpus);
