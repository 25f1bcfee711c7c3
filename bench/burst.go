package main

func (b *bench) burst() {}
