CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m4 -mthumb -g -Wall -Wextra -Werror -nostartfiles -T ../stm32f303.ld
FAULTLAB ?= faultlab

check: build/masked.elf
	$(FAULTLAB) run first-order.toml second-order.toml zero-masks.toml

build/masked.elf: masked.c
	mkdir -p build
	$(CC) $(CFLAGS) -Os -Wl,--entry=whiten -o $@ $<

.PHONY: check
