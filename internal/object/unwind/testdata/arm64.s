// Functions of each common shape. Their tables say what inference must find without them.
	.text
	.macro function name
	.globl \name
	.type \name, @function
\name:	.cfi_startproc
	.endm
	.macro end name
	.cfi_endproc
	.size \name, .-\name
	.endm

function leaf
	cbz x0, 1f
	sub sp, sp, #32
	.cfi_def_cfa_offset 32
	str x0, [sp]
	add sp, sp, #32
	.cfi_def_cfa_offset 0
1:	ret
end leaf

// As GCC has it: signed, with the record below the variables.
function signed
	hint #25 // paciasp
	.cfi_negate_ra_state
	stp x29, x30, [sp, #-96]!
	.cfi_def_cfa_offset 96
	.cfi_offset x29, -96
	.cfi_offset x30, -88
	mov x29, sp
	bl external
	ldp x29, x30, [sp], #96
	.cfi_restore x29
	.cfi_restore x30
	.cfi_def_cfa_offset 0
	hint #29 // autiasp
	.cfi_negate_ra_state
	ret
end signed

// It has no frame pointer, and its last call never returns.
function unpointed
	stp x19, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x30, -8
	sub sp, sp, #1, lsl #12
	.cfi_def_cfa_offset 4112
	tbnz x0, #63, 1f
	blr x1
	add sp, sp, #1, lsl #12
	.cfi_def_cfa_offset 16
	ldp x19, x30, [sp], #16
	.cfi_restore x30
	.cfi_def_cfa_offset 0
	ret
1:	bl abort
end unpointed

function sized
	stp x29, x30, [sp, #-32]!
	.cfi_def_cfa_offset 32
	.cfi_offset x29, -32
	.cfi_offset x30, -24
	mov x29, sp
	.cfi_def_cfa_register x29
	sub sp, sp, x0
	blr x1
	mov sp, x29
	.cfi_def_cfa_register sp
	ldp x29, x30, [sp], #32
	.cfi_restore x29
	.cfi_restore x30
	.cfi_def_cfa_offset 0
	ret
end sized

// As glibc's rawmemchr has it.
function elsewhere
	.cfi_return_column x15
	ret x15
end elsewhere

function clone
	mov x8, #220
	svc #0
	cmp x0, #0
	ret
end clone

// As the vDSO has it, with no table.
	nop
sigreturn:
	mov x8, #139
	svc #0
