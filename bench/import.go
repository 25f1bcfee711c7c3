package main

func (b *bench) importing() {}
