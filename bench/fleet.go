package main

func (b *bench) fleet() {}
