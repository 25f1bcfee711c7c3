package main

func (b *bench) probe() {}
