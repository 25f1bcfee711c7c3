# Never run: the tests write its branch records by hand, from these labels.
	.text
	.type	work, @function
work:	xor	%eax, %eax
head:	test	$1, %dil
coin:	jne	odd
even:	syscall
after:	inc	%rax
odd:	dec	%rsi
again:	jne	head
tight:	dec	%rdx
spin:	jne	tight
call:	call	*%rbx
back:	nop
table:	jmp	*%rcx
one:	ret
two:	test	%rax, %rax
last:	je	one
end:	ret
	.size	work, .-work

	.type	leaf, @function
leaf:	nop
leave:	ret
	.size	leaf, .-leaf
	.section .note.GNU-stack, "", @progbits
