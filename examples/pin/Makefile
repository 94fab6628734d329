CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m4 -mthumb -g -Wall -Wextra -Werror -nostartfiles -T ../stm32f303.ld
FAULTLAB ?= faultlab

check: build/pin.elf
	$(FAULTLAB) run pin.toml

build/pin.elf: pin.c
	mkdir -p build
	$(CC) $(CFLAGS) -Os -Wl,--entry=verify_pin -o $@ $<

.PHONY: check
