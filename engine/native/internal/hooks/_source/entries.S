// The start of the hooks, whose places hooks.go knows.

#define RED_ZONE 128

	.section .text.first, "ax"
	.hidden settings
	.globl settings
settings:
	.org 128

// Each is called, and keeps all registers but the flags. The function gets the stack pointer from before
// the caller stepped over the red zone, and the caller's %rdx and %rcx.
.macro hook place, function
	.org \place
	push %rax
	lea \function(%rip), %rax
	jmp keeping
.endm

	hook 128, on_signal
	hook 144, on_go_signal
	hook 160, on_child
	hook 176, resume

// In place of a restorer. The call overwrites the address by which the handler returned, and so marks its frame as spent.
	.org 192
	mov %rsp, %rdi
	call on_return
	mov $15, %eax // rt_sigreturn
	syscall

// A pattern, copied for each system call that may start a thread or a process, with %eax and its arguments set.
	.org 224
	mov %rdi, %r11
	cmp $56, %eax // clone
	je 1f
	cmp $57, %eax // fork
	je 2f
	cmp $435, %eax // clone3
	jne 5f
	test %rdi, %rdi
	jz 5f
	cmp $64, %rsi // the least size of its arguments
	jb 5f
	mov (%rdi), %r11
1:	test $0x100, %r11d // CLONE_VM
	jz 2f
	test $0x4000, %r11d // CLONE_VFORK: the child runs only while its parent waits, and so can use its slab
	jnz 5f
	syscall
	mov $0, %ecx
	jmp 3f
2:	syscall
	mov $1, %ecx
3:	test %rax, %rax
	jnz 4f
	lea -RED_ZONE(%rsp), %rsp
	.org 307, 0x90
	.byte 0xe8, 0, 0, 0, 0 // call the hook for a child
	lea RED_ZONE(%rsp), %rsp
4:	.byte 0xe9, 0, 0, 0, 0 // jmp to just after the original call
5:	.byte 0xe9, 0, 0, 0, 0 // jmp to the original call
	.org 330

resume:
	mov %rbp, %rdi
	jmp on_resume

keeping:
	.irp register, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push %\register
	.endr
	lea 10*8+RED_ZONE(%rsp), %rdi
	mov %rdx, %rsi
	mov %rcx, %rdx
	call *%rax
	.irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
	pop %\register
	.endr
	ret
