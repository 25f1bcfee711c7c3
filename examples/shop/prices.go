package main

// priceList keeps recent prices, because working one out is slow.
type priceList struct {
	recent [512]struct{ product, price int }
}

func newPriceList() *priceList {
	prices := &priceList{}
	for i := range prices.recent {
		prices.recent[i].product = -1
	}
	return prices
}

func (p *priceList) lookUp(product int) int {
	slot := &p.recent[product%len(p.recent)]
	if slot.product == product {
		return slot.price
	}
	slot.product, slot.price = product, quote(product)
	return slot.price
}

// quote asks every supplier, and takes the best offer.
func quote(product int) int {
	best := 10_000
	for supplier := range 900 {
		if offer := 200 + (product*7919+supplier*supplier*104729)%9800; offer < best {
			best = offer
		}
	}
	return best
}
