/* The MPS2 board with a Cortex-M4. The model has sections of its own, which arm-none-eabi-size -A shows. */
MEMORY {
  ROM (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

ENTRY(reset)

SECTIONS {
  .vectors : { KEEP(*(.vectors)) } > ROM
  .model_rom : { *libridge_*.a:(.text* .rodata*) } > ROM
  .text : { *(.text* .rodata*) } > ROM
  .ARM.exidx : { *(.ARM.exidx*) } > ROM

  .data : { data_start = .; *(.data*) data_end = .; } > RAM AT > ROM
  data_image = LOADADDR(.data);

  .model_ram (NOLOAD) : { zeros_start = .; *libridge_*.a:(.bss*) } > RAM
  .bss (NOLOAD) : { *(.bss* COMMON) zeros_end = .; } > RAM

  /* The heap is for printf, and the stack comes down to meet it. */
  .heap (NOLOAD) : ALIGN(8) { end = .; . += 32K; } > RAM
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
