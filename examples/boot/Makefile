CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m4 -mthumb -g -Wall -Wextra -Werror -nostartfiles -T ../stm32f303.ld
FAULTLAB ?= faultlab

check: build/boot.elf
	$(FAULTLAB) run one-skip.toml two-skips.toml

build/boot.elf: boot.c
	mkdir -p build
	$(CC) $(CFLAGS) -Os -fno-toplevel-reorder -Wl,--entry=reset -o $@ $<

.PHONY: check
