SECTIONS {
  .text 0 : { *(.text.first) *(.text*) *(.rodata*) }
  /DISCARD/ : { *(*) }
}
