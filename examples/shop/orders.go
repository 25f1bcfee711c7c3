package main

import "errors"

type item struct{ quantity, product int }

var errMalformed = errors.New("malformed order")

// handle prices a request such as "DE 2x17 1x430", in cents.
func handle(request string, prices *priceList) (int, error) {
	var room [8]item
	items, err := parse(request[2:], room[:0])
	if err != nil {
		return 0, err
	}
	total := 0
	for _, it := range items {
		price := prices.lookUp(it.product)
		if it.quantity > 6 {
			price -= price / 10
		}
		total += price * it.quantity
	}
	if total > 5_000_000 {
		return reviewByHand(total)
	}
	return total + tax(request[:2], total), nil
}

func parse(text string, items []item) ([]item, error) {
	var number *int
	for _, c := range []byte(text) {
		switch {
		case c >= '0' && c <= '9':
			*number = *number*10 + int(c-'0')
		case c == ' ':
			items = append(items, item{})
			number = &items[len(items)-1].quantity
		case c == 'x':
			number = &items[len(items)-1].product
		default:
			return nil, errMalformed
		}
	}
	return items, nil
}

func tax(country string, total int) int {
	switch country {
	case "US":
		return total * 7 / 100
	case "DE", "FR":
		return total * 20 / 100
	case "CH":
		return total * 8 / 100
	}
	return 0
}

func reviewByHand(total int) (int, error) {
	if total > 50_000_000 {
		return 0, errors.New("the order is too large")
	}
	return total, nil
}
